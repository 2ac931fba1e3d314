import html
import json
import re
from collections import Counter

import pytest
from django.test import Client
from django.urls import reverse

from accounts.first_start import DEMO_PROJECT
from accounts.models import Key, Membership
from badcases.cases import create_case
from badcases.models import Endpoint
from dashboards.alerts.rules import rules_of
from dashboards.urls import _in_project
from misstep.demo.send import demo_runs
from tests.server.conftest import Api
from tests.support import otlp
from tests.support.deciding_model import deciding_model
from tests.support.transcripts import bad_loan_id, calls, conversation, says, tool, user
from tracing.clock import DAY, now_ms
from tracing.digest.worker import work_until_idle
from tracing.models import Issue, Trace

HOSTILE = "<script>alert(1)</script>{{ x }}%(tool)s\"'"


def crawl(browser, start):
    """Every page and fragment that links lead to, with its text."""
    pages, waiting, alike = {}, [start], Counter()
    while waiting:
        url = waiting.pop()
        shape = re.sub("=[^&]*", "", url)  # time ranges and filters combine without end
        if url not in pages and alike[shape] < 2:
            alike[shape] += 1
            response = browser.get(url)
            assert response.status_code == 200, url
            is_page = response["Content-Type"].startswith("text/html")
            pages[url] = response.text if is_page else ""
            links = map(
                html.unescape, re.findall(r'(?:href|hx-get)="(/p/[^"#]*|\?[^"#]*)', pages[url])
            )
            waiting += [url.partition("?")[0] + link if link[0] == "?" else link for link in links]
    return pages


@pytest.mark.slow
def test_every_link_opens_and_users_text_stays_text(api, browser):
    labels = dict.fromkeys(["id", "agent", "model", "session_id", "prompt_version"], HOSTILE)
    asked = calls(HOSTILE, {HOSTILE: HOSTILE}, {"error": HOSTILE})
    api.send(conversation(user(HOSTILE), asked, says(HOSTILE), tools=[tool(HOSTILE)], **labels))
    case = create_case(Trace.objects.get())
    texts = {"title": HOSTILE, "tags": [HOSTILE], "variants": [{"message": HOSTILE}]}
    texts |= {"stubs": [{"tool": HOSTILE, "result": HOSTILE}], "note": {"impact": HOSTILE}}
    texts["expectations"] = [{"type": "answer_has", "text": HOSTILE}, {"type": "no_recurrence"}]
    assert api.patch(f"cases/{case.pk}", texts).status_code == 200
    api.post(f"/api/v1/cases/{case.pk}/comments", {"text": HOSTILE})
    with deciding_model(
        lambda request: (asked if len(request["messages"]) < 3 else says(HOSTILE))[0]
    ) as model:
        Endpoint.objects.create(name=HOSTILE, url=model.url)
        api.run(api.set_of(HOSTILE, case.pk), endpoint=HOSTILE, label=HOSTILE, prompt=HOSTILE)
    pages = crawl(browser, api.page())
    assert len(pages) > 20
    assert not [url for url, text in pages.items() if "<script>alert" in text]
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{ x }}" in pages[api.trace_page(HOSTILE)]


def test_the_trace_page_opens_on_the_root_cause(api, browser):
    api.export(*otlp.run_of(bad_loan_id("昨天那个")["messages"]))
    page = browser.get(api.trace_page(otlp.TRACE_ID)).text
    assert "Root cause: Tool call layer" in page
    assert "<mark>&quot;昨天那个&quot;</mark>" in page
    assert re.search(r'step=1"[^>]* aria-current', page)
    for heading in ("Model’s arguments", "Schema check", "Real result", "Shown to the model"):
        assert heading in page
    assert "llm.model_name" in browser.get(api.trace_page(otlp.TRACE_ID) + "/steps/1/raw").text


def test_the_trace_page_says_what_could_not_be_checked(api, browser):
    api.export(otlp.span(1, {"gen_ai.operation.name": "chat"}))
    assert "CAPTURE_MESSAGE_CONTENT" in browser.get(api.trace_page(otlp.TRACE_ID)).text


def test_large_content_is_cut_and_loads_on_demand(api, browser):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 2**20}}
    asked = [
        {"role": "user", "content": [{"type": "text", "text": "word " * 50_000 + "END"}, image]}
    ]
    api.send(conversation(asked, says(json.dumps({"note": "发票"})), id="a"))
    url = api.trace_page("a")
    page = browser.get(url).text
    assert len(page) < 30_000
    assert "[image/png, 3.0 MB]" in page
    assert "发票" in page
    assert " END" not in page
    assert " END" in browser.get(f"{url}/steps/0?full").text


def test_a_long_trace_shows_the_steps_around_its_root_cause(api, browser):
    failing = otlp.model(700, user("Hi"), error="Error code: 503")
    api.export(otlp.root(), failing, *(otlp.span(n) for n in range(2, 1001) if n != 700))
    url = api.trace_page(otlp.TRACE_ID)
    page = browser.get(url).text
    assert (page.count('class="bar-row'), "span 699<" in page) == (100, True)
    assert "span 750<" in browser.get(f"{url}/waterfall?after=749").text


def test_reloading_a_new_key_makes_no_other(api, browser):
    page, before = browser.get(api.page("/settings")), Key.objects.count()
    for made in (1, 2):
        form = {"scope": "read", "newest": re.search(r'"newest" value="(\d+)', page.text)[1]}
        page = browser.post(api.page("/keys"), form)
        assert "no other was" in browser.post(api.page("/keys"), form, follow=True).text
        assert Key.objects.count() == before + made


@pytest.mark.parametrize(("language", "asked"), [("en", "invoice number"), ("zh-hans", "发票号")])
def test_an_empty_project_shows_how_to_send_a_trace_that_fails(api, browser, language, asked):
    assert "Send your first trace" in browser.get(api.page()).text
    browser.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    assert browser.get(api.page("/first-trace")).status_code == 204
    page = html.unescape(browser.post(api.page("/keys"), {"scope": "ingest", "first": ""}).text)
    authorization, body = re.search(
        r"Authorization: (Bearer \w+).*-d '(.*?)'</pre>", page, re.DOTALL
    ).groups()
    assert asked in body
    assert api.post("/api/v1/traces", body.encode(), authorization=authorization).status_code == 202
    work_until_idle()
    assert api.issues() == [("fabricated_result", 1)]
    assert browser.get(api.page("/first-trace"))["HX-Redirect"] == api.page("/traces")


@pytest.fixture
def demo(api):
    now = now_ms()
    api.post("/v1/traces", {"resourceSpans": list(demo_runs(now - 7 * DAY, now, now))})
    work_until_idle()
    return api


def test_the_demo_has_a_prompt_change_that_made_things_worse(demo):
    def failure_rate(version):
        runs = Trace.objects.filter(prompt_version=version)
        return runs.filter(outcome="failed").count() / runs.count()

    assert failure_rate("v8") > 1.5 * failure_rate("v7")
    assert len({kind for kind, _ in demo.issues()}) >= 8
    assert demo.found(q="发票")
    assert demo.found(q="invoice number")


def project_urls(project_id, pk):
    for pattern in _in_project:
        values = {"pk": pk, "index": 0, "name": "tools", "slug": "tool_error"}
        arguments = {name: values[name] for name in pattern.pattern.converters}
        yield (
            reverse(pattern.name, kwargs={"project_id": project_id, **arguments}),
            "pk" in arguments,
        )


def test_projects_are_kept_apart(api):
    api.send(bad_loan_id())
    row = Trace.objects.get()
    case = create_case(row)
    set_id = api.set_of("s", case.pk)
    run = api.post(f"/api/v1/sets/{set_id}/runs", {"agent": "mine"}).json()["id"]
    owned = {row.pk, case.pk, set_id, run, Issue.objects.get().pk}
    owned.add(rules_of(api.project.pk)[0].pk)
    other = Api("other")
    outsider = other.signed_in()
    own_urls = [other.page(f"/alerts/rules/{each.pk}") for each in rules_of(other.project.pk)]
    own_urls.append(other.page(f"/members/{other.project.memberships.get().pk}"))
    Key.objects.filter(project=other.project).delete()
    for pk in owned | {api.project.keys.get().pk}:
        for url, _ in project_urls(api.project.pk, pk):
            assert Client().get(url)["Location"].startswith("/sign-in"), url
            assert outsider.post(url).status_code == 404, url
        for url, names_an_object in project_urls(other.project.pk, pk):
            assert (
                not names_an_object or url in own_urls or outsider.post(url).status_code == 404
            ), url


def test_only_admins_manage_keys_and_projects(api, browser):
    member, revoke = (
        api.signed_in(Membership.Role.MEMBER),
        api.page(f"/keys/{Key.objects.get().pk}/revoke"),
    )
    assert member.post(api.page("/keys"), {"scope": "write"}).status_code == 403
    assert member.post(revoke).status_code == 403
    assert browser.post("/projects/new", {"name": "x"}).status_code == 403
    browser.post(revoke)
    assert api.client.get("/api/v1/status").status_code == 401


def test_the_demo_leads_to_a_project_of_ones_own(api, browser):
    demo = Api(DEMO_PROJECT)
    for each in (api, demo):
        each.send(bad_loan_id("That one"))
    link = f'<a href="{api.page()}">Send your own traces'
    assert link not in demo.signed_in().get(demo.page()).text  # no member of that one
    demo.project.memberships.create(user=api.project.memberships.get().user)
    assert link in browser.get(demo.page()).text
    assert "This is a demo" not in browser.get(api.page()).text


def test_a_stale_form_says_what_to_do(api):
    response = Client(enforce_csrf_checks=True).post("/sign-in")
    assert response.status_code == 403
    assert "reload the page" in response.text


def test_a_viewer_is_not_led_into_a_review(api):
    api.send(conversation(user("Hello"), says("Hello."), id="t"))
    api.post("/api/v1/feedback", {"trace": "t", "ok": False})
    work_until_idle()
    viewer = api.signed_in(Membership.Role.VIEWER)
    queue = viewer.get(api.page("/review")).text
    assert f'href="{api.trace_page("t")}"' in queue
    assert api.page("/review/") not in queue + viewer.get(api.trace_page("t")).text


def test_a_long_name_in_an_issues_title_keeps_both_ends(api, browser):
    name = f"start_{'x' * 60}_end"
    api.send(conversation(user("Go"), calls(name, {}, "Error: timed out"), tools=[tool(name)]))
    page = browser.get(api.page("/issues?range=all")).text
    assert re.search(f'<span title="{name}">start_x+…x+_end</span>', page)
