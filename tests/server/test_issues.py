"""Triage, and what the issue page works out."""

import html
import re
import time

import pytest

from bench import otlp_load
from tests.server.test_dashboards import behind, links_in
from tests.support import library
from tests.support.recount import assert_counters_equal_a_recount
from tests.support.transcripts import LIBRARY, TEXT, calls, conversation, says, tool, user
from tracing import issues
from tracing.clock import DAY, HOUR, now_ms, to_iso
from tracing.digest.worker import work_until_idle
from tracing.escalation import find_escalations
from tracing.investigation import Investigation
from tracing.models import Issue
from tracing.selection import Catalogue, Selection

WRONG = calls("get_loan", {"loan_id": "10001"}, {"error": "invalid value"})
INVENTED = calls("renew_loan", {}, {"error": "unknown tool"})


def ago(hours):
    return time.time() - hours * 3600


def only(api):
    (issue,) = api.get("issues")["results"]
    return api.get(f"issues/{issue['id']}")


def test_on_the_load_v13_is_blamed_for_invalid_arguments_and_nothing_for_the_rest(api):
    end = time.time()
    for body, _ in otlp_load.batches(otlp_load.generate(1200, 11, 6, end), 2000):
        api.post("/v1/traces", body, "application/x-protobuf")
    work_until_idle()
    found = [api.get(f"issues/{each['id']}") for each in api.get("issues")["results"]]
    blamed = [
        (each["kind"], s["dimension"], s["value"]) for each in found for s in each["suspects"]
    ]
    assert blamed == [("invalid_arguments", "prompt_version", "v13")]
    assert "repeated_call" in [each["kind"] for each in found]
    assert [each["kind"] for each in found if each["onset"]] == ["invalid_arguments"]
    began = time.mktime(time.strptime(found[0]["onset"][:19], "%Y-%m-%dT%H:%M:%S")) - time.timezone
    assert abs(began - (end - 2 * 86400)) < 5 * 3600


def test_on_thin_load_the_rise_lasts_and_a_version_that_shares_traffic_never_left(api):
    for body, _ in otlp_load.batches(otlp_load.generate(1000, 3, 30, time.time()), 2000):
        api.post("/v1/traces", body, "application/x-protobuf")
    work_until_idle()
    issue = Issue.objects.get(kind="invalid_arguments")
    found = Investigation(issue, Selection(Catalogue(api.project.pk)))
    assert found.onset.ended_ms is None
    assert [each.value for each in found.changes + found.suspects] == ["v13", "v13"]


def test_a_turn_a_temperature_or_a_tools_version_can_be_the_suspect(api, browser):
    small_talk, asked, done = (
        user("Hello") + says("Hello."),
        user("Is L-10001 due?"),
        says("It failed."),
    )
    fine = calls("get_loan", {"loan_id": "L-10001"}, {"due": "soon"})
    slow = calls("get_loan", {"loan_id": "L-10001"}, "Error: timed out")
    newer = [
        tool(
            "get_loan",
            ["loan_id"],
            loan_id=LIBRARY[0]["function"]["parameters"]["properties"]["loan_id"],
            card=TEXT,
        )
    ]
    for n in range(40):
        bad = n % 2
        api.send(
            conversation(
                small_talk * bad, asked, WRONG if bad else fine, done, agent="turns", id=f"a{n}"
            ),
            conversation(
                asked, INVENTED if bad else fine, done, agent="heat", temperature=bad, id=f"b{n}"
            ),
            conversation(
                asked,
                slow if bad else fine,
                done,
                agent="tools",
                tools=newer if bad else LIBRARY,
                id=f"c{n}",
            ),
        )
    found = [api.get(f"issues/{each['id']}") for each in api.get("issues")["results"]]
    assert {each["agent"]: [s["dimension"] for s in each["suspects"]] for each in found} == {
        "turns": ["turn"],
        "heat": ["temperature"],
        "tools": ["tool_version"],
    }
    assert "100% in turn 2, 0% in turn 1" in [each["suspects"][0]["sentence"] for each in found]

    (of_tools,) = (each for each in found if each["agent"] == "tools")
    page = browser.read(api.page(f"/issues/{of_tools['id']}"))
    digest = of_tools["suspects"][0]["value"]
    assert "<code>100%</code> on <code>v2</code>, <code>0%</code> on <code>v1</code>" in page
    lists = [html.unescape(url) for url in re.findall(f'href="([^"]*{digest}[^"]*)"', page)]
    assert len(lists) == 2
    for shown in (page, *(browser.get(url).text for url in lists)):
        assert digest not in re.sub("<[^>]*>", "", shown)


def one_turn(fails, at, **labels):
    asked = WRONG if fails else calls("get_loan", {"loan_id": "L-10001"}, {"due": "soon"})
    fields = {"id": str(at), "started_at": at, "model": "small", "prompt_version": "v1"} | labels
    return conversation(user("Is L-10001 due?"), asked, says("That is all."), **fields)


def send_hours(api, *stretches):
    """Each is hours, traces in an hour, whether they fail, and labels. The last is just over."""
    start = time.time() // 3600 * 3600 - 3600 * sum(each[0] for each in stretches)
    for hours, each_hour, fails, labels in stretches:
        times = [start + n * 3600 / each_hour for n in range(hours * each_hour)]
        api.send(*(one_turn(fails, at, **labels) for at in times))
        start += hours * 3600


def page_text(api, browser, query=""):
    page = browser.read(api.page(f"/issues/{only(api)['id']}?{query}"))
    for url, claimed in links_in(page).items():
        assert behind(api, url).count() == claimed, url
    return " ".join(html.unescape(re.sub("<[^>]+>", "", page)).split())


V2 = {"prompt_version": "v2"}


def test_a_live_outage_is_told_of_and_not_a_longer_one_that_ended(api, browser):
    send_hours(api, (10, 5, False, {}), (3, 5, True, {}), (57, 5, False, {}), (2, 5, True, {}))
    text = page_text(api, browser)
    assert re.search(r"It began [^(]*\(2 hours.*from 0% of traces to 100%", text)
    assert "fell back" not in text


def test_an_hours_outage_is_not_blamed_on_a_version_that_is_two_days_old(api, browser):
    send_hours(api, (432, 1, False, {}), (30, 5, False, V2), (1, 20, True, V2), (17, 5, False, V2))
    text = page_text(api, browser)
    assert (only(api)["suspects"], "It fell back" in text) == ([], True)
    assert "does not rule one out" in text
    assert "passes the filters" not in text
    assert "passes the filters" in page_text(api, browser, "prompt_version=v2")


@pytest.mark.parametrize(
    ("dimension", "other"), [("prompt_version", "v2"), ("model", "large"), ("tools", None)]
)
def test_a_rollback_is_the_change_and_not_the_version_that_it_replaced(
    api, browser, dimension, other
):
    new = {dimension: other or [tool("get_loan", ["loan_id"], loan_id=TEXT)]}
    send_hours(api, (8, 6, False, {}), (17, 6, False, new), (5, 6, True, {}))
    text = page_text(api, browser)
    assert (text.count("ran again"), text.count("first ran")) == (1, 0)
    assert f"{other} ran again" not in text


def test_one_hour_of_traffic_is_too_little_history(api, browser):
    hour = time.time() // 3600 * 3600 - 3600
    api.send(*(one_turn(False, hour + n) for n in range(150)))
    api.send(*(one_turn(True, hour + 200 + n, **V2) for n in range(50)))
    assert "too little history" in page_text(api, browser)
    assert [each["value"] for each in only(api)["suspects"]] == ["v2"]


def test_each_number_of_an_issue_is_a_link(api, browser):
    asked, fine = user("L-10001?"), calls("get_loan", {"loan_id": "L-10001"}, {"due": "soon"})
    api.send(
        conversation(asked, WRONG, says("No."), id="stuck", user_id="u1"),
        conversation(asked, WRONG, fine, says("Soon."), id="past", user_id="u1"),
    )
    page = browser.read(api.page(f"/issues/{only(api)['id']}"))
    links = dict(re.findall(r'<dt>([^<]+)</dt><dd><a href="([^"]+)"', page))
    found = [
        sorted(map(str, behind(api, html.unescape(links[name]))))
        for name in ("Share of traffic", "Users hit", "Got past it")
    ]
    assert found == [["past", "stuck"], ["past", "stuck"], ["past"]]


def test_resolving_now_ignores_late_traces_and_regresses_on_a_new_one(api):
    api.send(library.failing("a"))
    assert only(api)["badges"] == ["new"]
    api.patch(f"issues/{only(api)['id']}", {"status": "resolved"})
    api.send(library.failing("late", started_at=ago(30)))
    assert (only(api)["status"], api.get("issues", status="open")["results"]) == ("resolved", [])
    api.send(library.failing("again"))
    issue = only(api)
    assert (issue["status"], issue["badges"]) == ("open", ["regressed"])
    assert [each["type"] for each in issue["history"]] == ["resolved", "regressed"]


@pytest.mark.parametrize("dimension", ["prompt_version", "release"])
def test_stragglers_on_an_older_version_do_not_reopen_it(api, dimension):
    api.send(library.failing("a", **{dimension: "1"}), library.good(**{dimension: "0"}))
    path = f"issues/{only(api)['id']}"
    assert (
        "has happened on that version"
        in api.patch(path, {"status": "resolved", dimension: "1"}).text
    )
    api.patch(path, {"status": "resolved", dimension: "2"})
    api.send(library.failing("b", **{dimension: "1"}), library.failing("c", **{dimension: "0"}))
    assert only(api)["status"] == "resolved"
    api.send(library.failing("d", **{dimension: "3"}))
    assert only(api)["status"] == "open"


@pytest.mark.parametrize("dimension", ["prompt_version", "release"])
def test_a_version_that_followed_the_fix_reopens_it_though_it_had_run_already(api, dimension):
    api.send(library.failing("a", started_at=ago(3), **{dimension: "1"}))
    api.send(*(library.good(n, started_at=ago(4 - int(n)), **{dimension: n}) for n in "23"))
    api.patch(f"issues/{only(api)['id']}", {"status": "resolved", dimension: "2"})
    api.send(library.failing("b", **{dimension: "1"}))
    assert only(api)["status"] == "resolved"
    api.send(library.failing("c", **{dimension: "3"}))
    assert only(api)["status"] == "open"


def test_stragglers_of_the_version_that_was_rolled_back_do_not_reopen_it(api):
    api.send(
        library.good(started_at=ago(3), prompt_version="v0"), library.failing(started_at=ago(2))
    )
    api.patch(f"issues/{only(api)['id']}", {"status": "resolved", "prompt_version": "v0"})
    api.send(library.failing("b"))
    assert only(api)["status"] == "resolved"
    api.send(library.failing("c", prompt_version="v2"))
    assert only(api)["status"] == "open"


def test_a_mute_for_a_time_runs_out_and_one_for_good_does_not(api, monkeypatch):
    api.send(library.failing(), library.timing_out())
    first, second = (each["id"] for each in api.get("issues")["results"])
    api.patch("issues", {"ids": [first, second], "status": "muted"})
    api.patch(f"issues/{first}", {"status": "muted", "hours": 2})
    for hours, reopened in ((1, []), (3, [first])):
        monkeypatch.setattr(issues, "now_ms", lambda hours=hours: now_ms() + hours * HOUR)
        issues.end_mutes()
        assert [each["id"] for each in api.get("issues", status="open")["results"]] == reopened


@pytest.mark.parametrize(
    ("mute", "good_now", "escalates"),
    [(None, 0, True), (None, 600, False), ({"until_escalating": True}, 0, True), ({}, 0, False)],
)
def test_a_burst_escalates_unless_traffic_grew_with_it_or_it_is_muted_for_good(
    api, mute, good_now, escalates
):
    api.send(*(library.failing(f"f{n}", started_at=ago(30 + n)) for n in range(3)))
    api.send(*(library.good(f"g{n}", started_at=ago(30)) for n in range(100)))
    if mute is not None:
        api.patch(f"issues/{only(api)['id']}", {"status": "muted"} | mute)
    api.send(
        *(library.failing(f"b{n}") for n in range(12)),
        *(library.good(f"n{n}") for n in range(good_now)),
    )
    find_escalations(), find_escalations()
    issue = only(api)
    assert issue["badges"] == ["escalating"] * escalates
    assert [each["type"] for each in issue["history"]].count("escalated") == escalates


def test_muting_in_the_middle_of_a_burst_holds(api):
    api.send(*(library.failing(f"b{n}") for n in range(12)))
    api.patch(f"issues/{only(api)['id']}", {"status": "muted", "until_escalating": True})
    find_escalations()
    assert only(api)["status"] == "muted"


def test_a_merge_moves_everything_and_counts_a_trace_with_both_once(api, browser):
    both = conversation(
        user("L-10001?"), WRONG, says("No."), user("Renew it"), INVENTED, says("No."), id="both"
    )
    api.send(
        both,
        conversation(user("Is L-10001 due?"), WRONG, says("No.")),
        conversation(user("Renew"), INVENTED, says("No."), id="x"),
    )
    api.send(conversation(user("And L-10001?"), WRONG, says("No.")))
    large, small = (each["id"] for each in api.get("issues")["results"])
    case = api.post("/api/v1/cases", {"trace": "x"}).json()["id"]
    api.post(f"/api/v1/issues/{small}/comments", {"text": "Same cause."})
    api.patch(f"issues/{large}", {"status": "resolved"})
    browser.post(api.page("/issues/act"), {"issue": [large, small], "action": "merge"})
    api.send(conversation(user("Renew, please"), INVENTED, says("No.")))
    issue = only(api)
    assert (issue["id"], issue["count"], issue["traces"], issue["status"]) == (large, 6, 5, "open")
    assert [each["type"] for each in issue["history"]] == [
        "comment",
        "resolved",
        "merged",
        "opened_by_merge",
    ]
    assert (api.get(f"issues/{small}")["id"], api.project.case_set.get(pk=case).issue_id) == (
        large,
        large,
    )
    assert browser.get(api.page(f"/issues/{small}"))["Location"].startswith(
        api.page(f"/issues/{large}?")
    )
    assert_counters_equal_a_recount()


RESOLVED, MUTED = {"status": "resolved"}, {"status": "muted"}


@pytest.mark.parametrize(
    ("larger", "smaller", "status"),
    [
        (RESOLVED, MUTED, "open"),
        (MUTED, RESOLVED, "open"),
        ({"status": "open"}, MUTED, "open"),
        (MUTED, MUTED | {"hours": 2}, "open"),
        (RESOLVED | V2, RESOLVED, "open"),
        (MUTED, MUTED, "muted"),
        (RESOLVED | V2, RESOLVED | V2, "resolved"),
    ],
)
def test_a_merge_keeps_only_a_status_that_all_had(api, larger, smaller, status):
    api.send(library.failing(), library.failing("b"), library.timing_out())
    ids = [each["id"] for each in api.get("issues")["results"]]
    for pk, change in zip(ids, (larger, smaller), strict=True):
        api.patch(f"issues/{pk}", change)
    api.patch("issues", {"ids": ids, "merge": True})
    issue = only(api)
    assert issue["status"] == status
    assert (issue["history"][-1]["type"] == "opened_by_merge") == (status == "open")


def test_an_old_id_stands_for_the_merged_issue(api, browser):
    api.send(library.failing(), library.failing("b"), library.timing_out())
    new, old = (each["id"] for each in api.get("issues")["results"])
    api.patch("issues", {"ids": [new, old], "merge": True})
    listed = browser.get(api.page(f"/traces?issue={old}")).context
    exported = browser.get(api.page(f"/traces/export?as=jsonl&issue={old}")).getvalue()
    assert (listed["issue"].pk, len(listed["rows"])) == (new, 3)
    assert len(api.found(issue=old)) == len(exported.splitlines()) == 3
    set_id = api.set_of("loans")
    browser.post(api.page(f"/sets/{set_id}/cover"), {"issue": old})
    assert Issue.objects.get(pk=new).cases.filter(sets=set_id).count() == 1
    assert browser.post(api.page(f"/issues/{old}/cases")).url == api.page(f"/issues/{new}")
    browser.post(api.page("/issues/act"), {"issue": old, "action": "resolve"})
    assert only(api)["status"] == "resolved"


def test_the_list_acts_in_bulk_and_stays_where_it_was(api, browser):
    api.send(
        library.failing(user_id="u1"), library.failing("b", user_id="u1"), library.timing_out()
    )
    act, here = api.page("/issues/act"), api.page("/issues?range=24h")
    ticked = {"issue": list(Issue.objects.values_list("id", flat=True)), "next": here}
    assert browser.post(act, ticked | {"assign": "admin of library"})["Location"] == here
    assert browser.post(act, ticked | {"action": "mute_24", "next": "https://example.com/"})[
        "Location"
    ] == api.page("/issues")
    assert {(each["assignee"], each["status"]) for each in api.get("issues")["results"]} == {
        ("admin of library", "muted")
    }
    assert max(Issue.objects.values_list("muted_until_ms", flat=True)) == pytest.approx(
        now_ms() + DAY, abs=10_000
    )
    assert "Analysis is up to date" in browser.get(here).text
    muted = browser.get(f"{here}&status=muted").context["ranked"]
    assert [(each.traces, each.users) for each in muted] == [(2, 1), (1, 0)]
    assert "must be a member" in browser.post(act, ticked | {"assign": "nobody"}, follow=True).text


def test_a_new_schema_at_the_onset_is_named_as_on_the_tools_page(api, browser):
    loan_id = LIBRARY[0]["function"]["parameters"]["properties"]["loan_id"]
    newer = [tool("get_loan", ["loan_id"], loan_id=loan_id, card=TEXT)]
    api.send(*(one_turn(False, ago(30 - n / 4)) for n in range(80)))
    api.send(*(one_turn(True, ago(9 - n / 4), tools=newer) for n in range(30)))
    page = browser.read(api.page(f"/issues/{Issue.objects.get(kind='invalid_arguments').pk}"))
    assert "Tool version <code>get_loan v2</code> first ran" in page


@pytest.mark.parametrize(("span", "users"), [("24h", 2), ("30d", 3)])
def test_each_user_of_the_range_counts_once(api, browser, span, users):
    seen = [("a", 1), ("a", 2), ("b", 3), ("", 4), ("b", 200), ("c", 201)]
    api.send(
        *(
            library.failing(f"t{hours}", user_id=name, started_at=to_iso(now_ms() - hours * HOUR))
            for name, hours in seen
        )
    )
    (ranked,) = browser.get(api.page(f"/issues?range={span}")).context["ranked"]
    assert ranked.users == users
