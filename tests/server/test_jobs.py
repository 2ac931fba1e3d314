"""Endpoints, and the jobs that call them."""

import threading

import pytest

from accounts.models import User
from badcases import endpoints
from badcases.models import Endpoint, Job
from badcases.replay.agents import task_for
from badcases.replay.attempt import Trial
from badcases.worker import work_on_jobs
from tests.server.conftest import Api
from tests.support import library
from tracing.clock import HOUR, now_ms

FORM = {
    "name": "e",
    "url": "http://localhost/v1",
    "timeout": 5,
    "concurrency": 1,
    "daily_calls": 9,
    "daily_tokens": 9,
}


@pytest.fixture
def set_id(api):
    return api.set_of("s", api.case_of(library.failing()), api.case_of(library.good()))


def test_only_a_server_admin_adds_an_endpoint_and_its_key_is_never_shown(api, browser, client):
    assert browser.post(api.page("/endpoints/new"), FORM).status_code == 403
    client.force_login(User.objects.create_superuser("root"))
    client.post(api.page("/endpoints/new"), FORM | {"key": "very-secret", "for_all_projects": "on"})
    edit = api.page(f"/endpoints/{Endpoint.objects.get().pk}")
    assert "very-secret" not in str(Endpoint.objects.values())
    assert (
        "very-secret" not in client.get(edit).text + client.post(edit, {"key": "very-secret"}).text
    )
    assert (
        browser.get(edit).status_code,
        "localhost" in browser.get(api.page("/endpoints")).text,
    ) == (404, False)
    assert "needs the key again" in client.post(edit, FORM | {"url": "http://localhost:9/v1"}).text
    client.post(edit, FORM | {"timeout": 7, "projects": [api.project.pk], "for_all_projects": "on"})
    endpoint = Endpoint.objects.get()
    assert (endpoint.timeout, endpoints.key_of(endpoint)) == (7, "very-secret")
    assert [endpoints.endpoints_of(each.project.pk).count() for each in (api, Api("other"))] == [
        1,
        0,
    ]


def test_a_run_keeps_every_attempt_and_stays_out_of_production(api, model, set_id):
    before = api.get("status"), api.issues()
    estimate = api.post(
        f"/api/v1/sets/{set_id}/estimate", {"endpoint": "m", "model": "gpt-4o-mini"}
    ).json()
    assert (estimate["calls"], estimate["cost"] > 0, model.requests) == (9, True, [])
    model.faults.extend(["throttle", "html"])
    failing = api.run(set_id)
    attempts = api.get(f"runs/{failing['id']}/attempts")["results"]
    assert (failing["outcome"], failing["attempts"], len(attempts)) == ("failed", 16, 16)
    assert {f["kind"] for each in attempts for f in each["findings"]} >= {"invalid_arguments"}
    assert failing["calls"] == len(model.requests) - 2
    assert model.headers[0]["Authorization"] == "Bearer key-of-m"
    api.client.put(f"/api/v1/sets/{set_id}/baseline", {"run": failing["id"]}, "application/json")
    passing = api.run(set_id, prompt=library.FIXED_PROMPT)
    assert (passing["outcome"], passing["calls"]) == ("passed", estimate["calls"])
    assert {case["change"] for case in passing["report"]["cases"]} == {"fixed", "unchanged"}
    assert (api.get("status"), api.issues()) == before


def test_an_agents_own_report_of_a_replay_is_not_production_traffic(api):
    case = api.case_of(library.failing())
    whole = api.project.case_set.get(pk=case).whole()
    api.send(library.failing(task_for(Trial(key="", case=whole, whole=whole.request))["trace_id"]))
    assert api.issues() == [("invalid_arguments", 1)]


def test_the_daily_budget_and_the_concurrency_limit_hold_across_jobs(api, model, set_id):
    Endpoint.objects.update(daily_calls=12, concurrency=2)
    model.pause = 0.02
    runs = [api.run(set_id, prompt=library.FIXED_PROMPT) for _ in range(2)]
    assert [run["outcome"] for run in runs] == ["passed", "could_not_run"]
    assert (len(model.requests), model.most_at_once, "used up" in runs[1]["problem"]) == (
        12,
        2,
        True,
    )


def test_an_endpoint_has_one_job_at_a_time_and_a_cancelled_one_never_starts(api, model, set_id):
    ids = [
        api.post(f"/api/v1/sets/{set_id}/runs", {"endpoint": "m"}).json()["id"] for _ in range(3)
    ]
    Job.objects.filter(pk=ids[0]).update(status="running", leased_until_ms=now_ms() + HOUR)
    api.post(f"/api/v1/runs/{ids[1]}/cancel", {})
    work_on_jobs(threading.Event())
    assert model.requests == []
    Job.objects.filter(pk=ids[0]).update(leased_until_ms=0)
    work_on_jobs(threading.Event())
    assert [api.get(f"runs/{pk}")["status"] for pk in ids] == ["done", "cancelled", "done"]


def test_minimising_verifies_the_repro_and_a_later_miss_does_not_undo_it(api, model):
    pk = api.case_of(library.failing())
    minimise = f"/api/v1/cases/{pk}/minimize"
    assert api.finished(api.post(minimise, {"endpoint": "m"}))["outcome"] == "reproduced"
    repro = api.get(f"cases/{pk}/repro")
    assert (repro["verified"], repro["needed_lines"], api.get(f"cases/{pk}")["stage"]) == (
        True,
        [3],
        "reproduced",
    )
    model.decide = lambda request: {"role": "assistant", "content": "Which loan?"}
    assert api.finished(api.post(minimise, {"endpoint": "m"}))["outcome"] == "not_reproduced"
    assert api.get(f"cases/{pk}/repro") == repro


def test_a_changed_secret_key_is_named_as_the_cause(api, model, set_id, settings):
    settings.SECRET_KEY = "another"
    run = api.run(set_id)
    assert (run["status"], "enter it again" in run["problem"], model.requests) == (
        "broken",
        True,
        [],
    )


def test_running_again_keeps_a_setting_that_was_taken_away(api, model, browser, set_id):
    run = api.run(set_id, settings={"temperature": None, "seed": 3})
    form = browser.get(api.page(f"/sets/{set_id}/run"), {"like": run["id"]}).context["form"]
    assert (form.initial["settings"], form.initial["seed"]) == ({"temperature": None}, 3)


def test_a_cancelled_run_names_the_cases_that_it_came_to(api, browser, set_id):
    path = f"runs/{api.post(f'/api/v1/sets/{set_id}/runs', {'agent': 'mine'}).json()['id']}"
    task = api.post(f"/api/v1/{path}/attempts", {"results": []}).json()["tasks"][0]
    result = {"key": task["key"], "result": {"answer": "Soon."}}
    api.post(f"/api/v1/{path}/attempts", {"results": [result]})
    api.post(f"/api/v1/{path}/cancel", {})
    assert browser.get(api.page(f"/{path}")).text.count(">When is loan L-") == 1


def test_tokens_that_an_agent_did_not_report_are_not_shown_as_none_used(api, browser):
    pk = api.set_of("s", api.case_of(library.good()))
    path = f"runs/{api.post(f'/api/v1/sets/{pk}/runs', {'agent': 'mine'}).json()['id']}"
    results = []
    while tasks := api.post(f"/api/v1/{path}/attempts", {"results": results}).json()["tasks"]:
        results = [{"key": task["key"], "result": {"answer": "Soon."}} for task in tasks]
    assert "Tokens per attempt</span><b>–</b>" in browser.get(api.page(f"/{path}")).text


@pytest.fixture
def root(client):
    client.force_login(User.objects.create_superuser("root"))
    return client


def test_an_address_may_have_full_width_marks_and_a_refused_form_asks_for_its_key(api, root):
    new = api.page("/endpoints/new")
    refused = root.post(new, FORM | {"url": "http://localhost:x/v1", "key": "very-secret"})
    assert "host or port" in refused.text
    assert "Enter the key again" in refused.text
    assert " required" in str(refused.context["form"]["key"])
    root.post(new, FORM | {"url": "http：//127。0.0.1：8000/v1"})
    assert Endpoint.objects.get().url == "http://127.0.0.1:8000/v1"


def test_an_endpoints_test_makes_one_call_and_says_what_to_check(api, browser, root, model, set_id):
    url = api.page(f"/endpoints/{Endpoint.objects.get().pk}/test")
    assert browser.post(url).status_code == 404
    said = {"bad_key": "Check the endpoint’s key", "redirect": "ends in /v1", "crash": "500"}
    model.decide = lambda request: {"role": "assistant", "content": "OK"}
    for fault, words in (said | {None: "The model answered."}).items():
        model.faults.append(fault)
        assert words in root.post(url, follow=True).text
    assert [each["model"] for each in model.requests] == [library.good()["model"]] * 4


def test_a_saved_prompt_can_be_run_and_a_pass_leads_to_its_cases(api, browser, model, set_id):
    api.post("/api/v1/prompts", {"name": "desk", "text": library.FIXED_PROMPT})
    form = api.page(f"/sets/{set_id}/run")
    page = browser.get(form)
    assert "--endpoint=m" in page.text
    assert "MISSTEP_MODEL_KEY" in page.text
    query = {"version": page.context["versions"][0].pk}
    picked = browser.get(form, query, headers={"HX-Request": "true"}).context["form"].initial
    assert picked == {"prompt": library.FIXED_PROMPT.strip(), "label": "desk@v1"}

    def offered(**candidate):
        return browser.get(api.page(f"/runs/{api.run(set_id, **candidate)['id']}")).context["fixed"]

    assert offered() == []
    (case,) = offered(**picked)
    assert case.is_failure
