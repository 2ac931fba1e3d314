"""These tests run `misstep serve`, with its real web server, workers and broker."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from bench.servers import Misstep, running_misstep, scratch_database


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "page" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def server_url(variable):
    return os.environ.get(variable) or pytest.skip(f"no server: {variable} is not set")


@contextmanager
def production_stack():
    postgres, redis = server_url("TEST_POSTGRES_URL"), server_url("TEST_REDIS_URL")
    # Each of pytest's processes has its own queues, or they would take each other's wake-ups.
    redis += "/" + os.environ.get("PYTEST_XDIST_WORKER", "0").removeprefix("gw")
    with scratch_database(postgres) as database:
        yield {"DATABASE_URL": database, "MISSTEP_BROKER_URL": redis}


@pytest.fixture
def stack():
    """The settings of the set-up under test."""
    with ExitStack() as opened:
        on_postgresql = os.environ.get("TEST_DB") == "postgresql"
        yield opened.enter_context(production_stack()) if on_postgresql else {}


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Migrating is half of a first start, so it is done once."""
    server = Misstep(tmp_path_factory.mktemp("migrated"))
    server.run("manage", "migrate", "-v0")
    return server.folder / "data"


@pytest.fixture
def server(tmp_path, stack, migrated):
    shutil.copytree(migrated, tmp_path / "data", ignore=shutil.ignore_patterns("secret_key"))
    with running_misstep(tmp_path, stack) as running:
        yield running


@pytest.fixture
def page():
    """A browser tab. The test fails if a page logs an error or asks another host for anything."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("no browser: chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        tab, errors = browser.new_page(timezone_id="Asia/Shanghai"), []
        tab.set_default_timeout(15_000)
        expect.set_options(timeout=15_000)
        tab.on("pageerror", errors.append)
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        tab.on(
            "request",
            lambda r: (
                r.url.startswith("http") and "//127.0.0.1:" not in r.url and errors.append(r.url)
            ),
        )
        yield tab
        browser.close()
    assert errors == []
