"""Tell the workers that the inbox has rows, without making a sender wait for the broker."""

import threading
import time
from functools import cache

import structlog

from tracing.tasks import digest

_PAUSE_SECONDS = 0.05  # requests within it share one message
_PAUSE_AFTER_ERROR_SECONDS = 5

log = structlog.get_logger()


def wake_workers() -> None:
    _waker().set()


@cache
def _waker() -> threading.Event:
    wanted = threading.Event()
    threading.Thread(target=_send_when, args=[wanted], name="waker", daemon=True).start()
    return wanted


def _send_when(wanted: threading.Event) -> None:
    while wanted.wait():
        wanted.clear()
        try:
            digest.apply_async(expires=10)
        except Exception as error:
            log.warning("broker_unreachable", error=type(error).__name__)
            time.sleep(_PAUSE_AFTER_ERROR_SECONDS)
        time.sleep(_PAUSE_SECONDS)
