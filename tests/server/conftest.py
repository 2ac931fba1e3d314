"""These tests run in this process, on a real database, and call the worker's function directly."""

import html
import json
import re
import threading

import pytest
from django.test import Client

from accounts.keys import create_key
from accounts.models import Membership, Project, Scope, User
from accounts.sealing import seal
from badcases.models import Endpoint
from badcases.worker import work_on_jobs
from tests.support import library, otlp
from tests.support.deciding_model import deciding_model
from tracing.clock import DAY, now_ms
from tracing.digest.prepare import prepare
from tracing.digest.worker import analyse_due, work_until_idle
from tracing.models import Trace


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "server":
            item.add_marker(pytest.mark.django_db(databases="__all__"))


class Browser(Client):
    def read(self, url, **extra):
        """A page's text, with the parts that it loads at once."""
        text = self.get(url, follow=True, **extra).text
        parts = re.findall(r'hx-get="([^"]*)" hx-trigger="load"', text)
        return "".join([text, *(self.get(html.unescape(each), **extra).text for each in parts)])


class Api:
    """A project, as the holder of one of its keys sees it."""

    def __init__(self, name, scope=Scope.WRITE):
        self.project, _ = Project.objects.get_or_create(name=name)
        self.secret = create_key(self.project, scope)[1]
        self.client = Client(headers={"Authorization": f"Bearer {self.secret}"})

    def post(self, path, body, content_type="application/json", **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.client.generic("POST", path, data, content_type, headers=headers)

    def get(self, path, **query):
        response = self.client.get(f"/api/v1/{path}", query)
        assert response.status_code == 200, response.content
        return response.json()

    def patch(self, path, body):
        return self.client.patch(f"/api/v1/{path}", body, "application/json")

    def set_of(self, name, *case_ids):
        pk = self.post("/api/v1/sets", {"name": name}).json()["id"]
        for case_id in case_ids:
            assert self.post(f"/api/v1/sets/{pk}/cases", {"case": case_id}).status_code == 200
        return pk

    def case_of(self, document):
        self.send(document)
        return self.post("/api/v1/cases", {"trace": document["id"]}).json()["id"]

    def run(self, set_id, **body):
        return self.finished(self.post(f"/api/v1/sets/{set_id}/runs", {"endpoint": "m"} | body))

    def finished(self, started):
        assert started.status_code == 202, started.content
        work_on_jobs(threading.Event())
        return self.get(f"runs/{started.json()['id']}")

    def send(self, *documents):
        response = self.post("/api/v1/traces", list(documents))
        assert (response.status_code, response.json().get("problems")) == (202, []), (
            response.content
        )
        work_until_idle()

    def export(self, *spans):
        response = self.post("/v1/traces", otlp.export(*spans))
        assert (response.status_code, response.json()) == (200, {})
        work_until_idle()

    def wait_out_the_quiet(self):
        analyse_due(now_ms() + DAY)

    def found(self, **query):
        return [trace["id"] for trace in self.get("traces", **query)["results"]]

    def issues(self):
        return [(issue["kind"], issue["count"]) for issue in self.get("issues")["results"]]

    def page(self, path=""):
        return f"/p/{self.project.pk}{path}"

    def trace_page(self, external_id):
        row = Trace.objects.get(project=self.project, external_id=external_id)
        return self.page(f"/traces/{row.pk}")

    def signed_in(self, role=Membership.Role.ADMIN):
        user = User.objects.create_user(f"{role} of {self.project}")
        Membership.objects.create(project=self.project, user=user, role=role)
        browser = Browser()
        browser.force_login(user)
        return browser


@pytest.fixture
def api():
    return Api("library")


@pytest.fixture
def browser(api):
    return api.signed_in()


@pytest.fixture
def model():
    """The library's model, behind the endpoint "m"."""
    with deciding_model(library.reply) as running:
        Endpoint.objects.create(name="m", url=running.url, sealed_key=seal("key-of-m"))
        yield running


@pytest.fixture
def while_preparing(monkeypatch):
    """Have something happen once, after a worker has read its batch and before it writes."""

    def arrange(happen):
        def prepare_and_wait(*arguments, **named):
            monkeypatch.setattr("tracing.digest.worker.prepare", prepare)
            changes = prepare(*arguments, **named)
            happen()
            return changes

        monkeypatch.setattr("tracing.digest.worker.prepare", prepare_and_wait)

    return arrange
