"""The Celery app. A message is only a wake-up: the database is the queue of record."""

import os
from typing import Any

import structlog
from celery import Celery, signals
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "misstep.settings")

_SECONDS_BETWEEN = {
    "tracing.tasks.sweep": 1,
    "tracing.tasks.review_issues": 10,
    "badcases.tasks.work_on_jobs": 1,
    "badcases.tasks.watch_fixes": 2,
    "badcases.tasks.judge_traces": 3,
    "badcases.tasks.rank_traces": 10,
    "badcases.tasks.remove_old_data": 5,
    "dashboards.tasks.watch_alerts": 2,
    "dashboards.tasks.deliver_alerts": 1,
}
_REDIS_WAIT_SECONDS = 10

log = structlog.get_logger()


def _broker() -> dict[str, Any]:
    if settings.BROKER_URL:
        # By default, a send waits for ever on a connection that died without closing.
        waits = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _REDIS_WAIT_SECONDS)
        return {"broker_url": settings.BROKER_URL, "broker_transport_options": waits}
    folder = settings.DATA_DIR / "broker"
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "filesystem://",
        "broker_transport": "misstep.file_broker:Transport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "polling_interval": 0.05,
        },
    }


app = Celery("misstep")
app.set_default()
app.add_defaults(
    lambda: {
        **_broker(),
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "task_default_queue": "digest",
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_enable_remote_control": False,
        "worker_prefetch_multiplier": 1,
        "worker_redirect_stdouts": False,
        "beat_scheduler": "misstep.scheduler:Scheduler",
        "task_routes": {
            f"{app}.tasks.*": {"queue": "models"} for app in ("badcases", "dashboards")
        },
        "beat_schedule": {
            task: {"task": task, "schedule": seconds, "options": {"expires": 5 * seconds}}
            for task, seconds in _SECONDS_BETWEEN.items()
        },
    }
)
app.autodiscover_tasks()


@signals.setup_logging.connect
def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone if anything listens to this signal."""


@signals.task_prerun.connect
def _bind_task(task_id: str, task: Any, **_: Any) -> None:
    from tracing import health  # it needs Django's apps to be ready

    structlog.contextvars.clear_contextvars()
    structlog.contextvars.bind_contextvars(task_id=task_id, task=task.name)
    health.beat()


@signals.task_failure.connect
def _log_failure(exception: BaseException, **_: Any) -> None:
    log.error("task_failed", exc_info=exception)
