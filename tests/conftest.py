import gc
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tracing.analysis import diagnosis
from tracing.analysis.formats import reader

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if os.environ.get("TEST_DB") == "postgresql" and not os.environ.get("TEST_POSTGRES_URL"):
        for item in items:
            item.add_marker(pytest.mark.skip("DB=postgresql needs a server in TEST_POSTGRES_URL"))


def pytest_collection_finish():
    """Or the collector would go through all the imported code again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI starts every server, so a skip there means that something was not tested."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _no_swallowed_errors(request, monkeypatch):
    """In production, a reader or detector that raises is only logged. Here it fails the test."""

    def reraise(*_args, **_fields):
        raise

    if not request.node.get_closest_marker("swallows_errors"):
        for module in (reader, diagnosis):
            monkeypatch.setattr(module, "log", SimpleNamespace(exception=reraise))
