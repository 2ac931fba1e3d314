"""Throwaway servers on loopback, for benchmarks and tests."""

import argparse
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, TypeVar

import requests

T = TypeVar("T")

MISSTEP = [sys.executable, "-m", "misstep"]
_MLFLOW_OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(check: Callable[[], T], seconds: float = 60, pause: float = 0.03) -> T:
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return result


class Server:
    """A process group that listens on one port."""

    health_path = "/healthz"

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MISSTEP_", "DATABASE_URL", "DJANGO_"))
        }
        self.environment = inherited | environment
        self.log = folder / "output.log"
        self.process: subprocess.Popen[bytes]

    def launch(self, command: list[str]) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_for(self.is_ready)
        except BaseException:
            self.kill()
            raise

    def is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended:\n{self.log.read_text()}")
        try:
            return self.request("GET", self.health_path)[0] == 200
        except (OSError, HTTPException):
            return False

    def request(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def kill(self) -> None:
        """`kill -9` of every process."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not self.is_listening())

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Misstep(Server):
    def __init__(
        self, folder: Path, environment: dict[str, str] | None = None, command: list[str] = MISSTEP
    ) -> None:
        super().__init__(folder, {"MISSTEP_DATA_DIR": str(folder / "data")} | (environment or {}))
        self.command = command

    def start(self, *options: str) -> None:
        self.launch([*self.command, "serve", f"--port={self.port}", *options])

    def run(self, *arguments: str) -> str:
        return subprocess.check_output(
            [*self.command, *arguments], env=self.environment, cwd=self.folder, text=True
        )

    def new_key(self, project: str, scope: str = "write") -> dict[str, str]:
        key = self.run("key", "create", "--project", project, "--scope", scope).strip()
        return {"Authorization": f"Bearer {key}"}

    def printed(self, label: str) -> str:
        """A value from the first start's output."""
        return str(re.findall(rf"{label}: (\S+)", self.log.read_text())[0])

    def get(self, path: str, key: dict[str, str]) -> Any:
        status, body = self.request("GET", path, headers=key)
        if status != 200:
            raise RuntimeError(f"GET {path}: {status} {body!r}")
        return json.loads(body)

    def settle(self, key: dict[str, str], seconds: float = 60, pause: float = 0.03) -> Any:
        """The status, once nothing is pending."""
        wait_for(lambda: self.get("/api/v1/status", key)["pending"] == 0, seconds, pause)
        return self.get("/api/v1/status", key)


@contextmanager
def running_misstep(
    folder: Path, environment: dict[str, str] | None = None, *options: str
) -> Iterator[Misstep]:
    server = Misstep(folder, environment)
    server.start(*options)
    try:
        yield server
    finally:
        server.kill()


@contextmanager
def running_mlflow(folder: Path, executable: str, store: str) -> Iterator[Server]:
    path = f"{Path(executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = Server(folder, _MLFLOW_OFFLINE | {"PATH": path})
    server.health_path = "/health"
    address = ["--host=127.0.0.1", f"--port={server.port}"]
    server.launch([executable, "server", *address, "--workers=2", f"--backend-store-uri={store}"])
    try:
        yield server
    finally:
        server.kill()


@contextmanager
def scratch_database(server_url: str) -> Iterator[str]:
    """The URL of a new PostgreSQL database, which is dropped afterwards."""
    import psycopg

    name = f"scratch_{os.urandom(6).hex()}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server_url.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def add_stack_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--postgres", help="a PostgreSQL URL, on which databases may be made")
    parser.add_argument("--redis", default="", help="a Redis URL, for use with --postgres")


@contextmanager
def scratch_misstep(options: argparse.Namespace) -> Iterator[Misstep]:
    """An empty server, on what `add_stack_options` was given."""
    with ExitStack() as stack:
        folder, environment = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if options.postgres:
            environment["DATABASE_URL"] = stack.enter_context(scratch_database(options.postgres))
            environment["MISSTEP_BROKER_URL"] = options.redis
        yield stack.enter_context(running_misstep(folder, environment))


def sign_in(server: Misstep, password: str = "") -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    session.get(f"{server.url}/sign-in")
    form = {"username": "admin", "password": password or server.printed("Password")}
    post_form(session, f"{server.url}/sign-in", form)
    return session


def post_form(session: requests.Session, url: str, form: dict[str, Any]) -> None:
    token = {"csrfmiddlewaretoken": session.cookies["misstep_csrf"]}
    session.post(url, form | token).raise_for_status()
