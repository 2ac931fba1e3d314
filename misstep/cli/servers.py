"""Commands that keep running."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import click

from misstep.cli.store import set_up_django
from misstep.memory import collect_rarely

_POOLS = {
    # One process does the work, with no parent that costs as much memory again.
    "digest": ["--pool=solo"],
    # Its jobs mostly wait for replies.
    "models": ["--pool=threads", "--concurrency=18"],
}
_DIGEST_NICENESS = 5  # on a busy host, pages and acknowledgements come first


def _address_options(command: Callable[..., None]) -> Callable[..., Any]:
    host = click.option("--host", default="127.0.0.1", show_default=True)
    port = click.option("--port", default=8318, type=click.IntRange(1, 65535), show_default=True)
    return host(port(command))


@click.command()
@_address_options
@click.option("--demo", is_flag=True, help="Fill a separate project with sample traces.")
@click.option("--workers", default=2, type=click.IntRange(1, 64), show_default=True)
def serve(host: str, port: int, demo: bool, workers: int) -> None:
    """Run all of Misstep: the web server, the workers and the scheduler."""
    from misstep import serving

    serving.check_port(host, port)
    serving.run_everything(host, port, workers, demo)


@click.command()
@_address_options
def web(host: str, port: int) -> None:
    """Run only the web server."""
    from misstep import serving

    _check_secret_key()
    serving.run_web(host, port)


@click.command()
@click.option("--queue", type=click.Choice(list(_POOLS)), default="digest", show_default=True)
@click.option("--beat", "with_beat", is_flag=True, help="Run the scheduler in this process too.")
def worker(queue: str, with_beat: bool) -> None:
    """Run one Celery worker. Start about one for each core, and one with --queue models."""
    _set_up_one_of_several()
    from tracing import health

    if queue == "digest":
        os.nice(_DIGEST_NICENESS)
    health.serve_queue(queue)
    if with_beat:
        _schedule_in_a_thread()
    _run_celery(
        "worker",
        f"--queues={queue}",
        *_POOLS[queue],
        f"--hostname=misstep-{os.getpid()}@%h",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    )


@click.command()
def beat() -> None:
    """Run only the scheduler."""
    _set_up_one_of_several()
    _run_celery("beat")


def _schedule_in_a_thread() -> None:
    """Celery's own `--beat` forks, which costs the memory of another process."""
    from celery import signals
    from celery.beat import Service

    from misstep.celery import app
    from misstep.supervisor import exit_after

    # `Service` ignores the setting, and its default scheduler writes to the current folder.
    service = Service(app, scheduler_cls=app.conf.beat_scheduler)
    signals.worker_init.connect(lambda **_: exit_after(service.start), weak=False)


def _check_secret_key() -> None:
    """A host that made its own key could not read the others' sessions and secrets."""
    from misstep.data_dir import has_secret_key

    if os.environ.get("DATABASE_URL", "").startswith("postg") and not has_secret_key():
        raise click.ClickException("Set MISSTEP_SECRET_KEY to the key that the other hosts use.")


def _set_up_one_of_several() -> None:
    _check_secret_key()
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # they import every view
    set_up_django()


def _run_celery(*arguments: str) -> None:
    from celery.exceptions import SecurityWarning

    from misstep.celery import app

    # Its warning about root is for workers that accept pickles. Ours accept only JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    collect_rarely()
    app.start(["--quiet", *arguments])
