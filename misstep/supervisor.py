"""Start processes, restart any that dies, and stop them all together."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

_SUPERVISED = "MISSTEP_SUPERVISED"
_GRACE_SECONDS = 10
_HEALTHY_AFTER_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 10

log = structlog.get_logger()


@dataclass
class Child:
    arguments: list[str]
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    pause: float = 0  # before its next start; it doubles while the child keeps dying
    start_at: float = 0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self.process and (code := self.process.poll()) is not None:
            log.error("process_died", role=self.arguments[0], pid=self.process.pid, code=code)
            self.process.communicate()
            healthy = now - self.started > _HEALTHY_AFTER_SECONDS
            self.pause = 0.25 if healthy else min(self.pause * 2 or 0.25, _LONGEST_PAUSE_SECONDS)
            self.process, self.start_at = None, now + self.pause
        if self.process is None and now >= self.start_at:
            self.started = now
            self.process = subprocess.Popen(
                # -P: packages in the current folder must not shadow ours.
                [sys.executable, "-P", "-m", "misstep", *self.arguments],
                stdin=subprocess.PIPE,
                env=os.environ | {_SUPERVISED: "1"},
            )
            log.info("process_started", role=self.arguments[0], pid=self.process.pid)


def supervise(commands: list[list[str]]) -> None:
    """Return after SIGINT, SIGTERM or SIGHUP, once every child has ended."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stopping.set())
    children = [Child(arguments) for arguments in commands]
    try:
        while not stopping.is_set():
            for child in children:
                child.keep_running()
            time.sleep(0.2)
    finally:
        _stop([child.process for child in children if child.process])


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def end_with_supervisor() -> None:
    """If the supervisor is killed, our standard input closes, and we must not live on."""
    if os.environ.pop(_SUPERVISED, None):
        exit_after(lambda: os.read(0, 1))


def exit_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        wait()
        os._exit(1)  # all that was acknowledged is on disk, so there is nothing to finish

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
