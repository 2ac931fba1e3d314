import base64
import email
import email.policy
import hmac
import json
import re
import socket
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP
from django.test import Client

from accounts.models import Membership, User
from dashboards.alerts import addresses, deliveries, incidents
from dashboards.models import AlertRule, Channel, Delivery, Incident
from tests.server.conftest import Api
from tests.support import library, otlp
from tests.support.receiver import receiving
from tests.support.transcripts import LOAN_ID, TEXT, calls, conversation, says, tool, user
from tracing import escalation, issues, tuning
from tracing.analysis.formats import transcript
from tracing.clock import now_ms, to_iso
from tracing.importing import import_spans
from tracing.models import Issue, Trace
from tracing.reanalysis import reanalyse


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture
def root():
    browser = Client()
    browser.force_login(User.objects.create_superuser("root"))
    return browser


def add_channel(api, browser, kind="webhook", **fields):
    form = {"name": kind, "language": "en", "allows_private": "on", "secret": "s3cret"} | fields
    return browser.post(api.page(f"/alerts/channels/new?type={kind}"), form)


@pytest.fixture
def wait(monkeypatch):
    """Let the scheduler run, and then again after some minutes."""
    real, ahead = time.time_ns, [0]
    monkeypatch.setattr(time, "time_ns", lambda: real() + ahead[0])

    def go_on(minutes=0):
        for seconds in (minutes * 60, 4):
            ahead[0] += int(seconds * 10**9)
            incidents.review_projects()
            deliveries.deliver_due()

    return go_on


@pytest.fixture
def told(api, root, receiver, wait):
    """What a webhook has been sent since it was last asked, after some minutes."""
    assert add_channel(api, root, url=receiver.url).status_code == 302

    def since_last(minutes=0):
        wait(minutes)
        found = [(each.json["event"], each.json["rule"]) for each in receiver.received[seen[0] :]]
        seen[0] = len(receiver.received)
        return found

    seen = [0]
    return since_last


def burst(name, count=25, make=library.failing, **fields):
    return [
        make(f"{name}{n}", asks=f"{name}{n}: secret question about {{}}?", **fields)
        for n in range(count)
    ]


def only(api, *types):
    incidents.rules.rules_of(api.project.pk)
    AlertRule.objects.exclude(type__in=types).update(is_on=False)


def test_a_burst_is_one_alert_and_one_recovery(api, told, receiver):
    api.send(
        *burst("good", 60, library.good, prompt_version="v0"), *burst("a", 40), library.timing_out()
    )
    assert told() == [("alert", "new_issue")]
    api.send(*burst("b"))
    assert told(1) == []
    assert {s["rule"] for s in api.get("alerts")["results"][0]["signals"]} == {
        "new_issue",
        "tool_errors",
        "failure_rate",
    }
    assert told(30) == []
    assert told(32) == [("recovery", "new_issue")]
    assert told(200) == []

    alert = receiver.received[0]
    assert alert.json["title"] == "New issue: get_loan is called with an invalid loan_id"
    assert alert.json["suspect"] == "Turn, 100% in turn 2, 0% in turn 1"
    assert "loan_id" in alert.json["first_step"]
    assert alert.json["url"] == f"http://testserver{api.page('/issues/')}{alert.json['issue']}"
    assert b"secret question" not in alert.body
    assert b"10001" not in alert.body
    signed = f"{alert.headers['X-Misstep-Timestamp']}.".encode() + alert.body
    assert (
        alert.headers["X-Misstep-Signature"]
        == "sha256=" + hmac.digest(b"s3cret", signed, "sha256").hex()
    )


def test_conversation_text_goes_only_to_a_channel_that_asks(api, told, receiver):
    Channel.objects.update(includes_text=True, language="zh")
    api.send(library.failing())
    told()
    assert "10001" in receiver.received[0].json["example"]
    assert receiver.received[0].json["title"] == "新问题：调用 get_loan 时 loan_id 不合法"
    assert "对照 get_loan" in receiver.received[0].json["first_step"]


def test_imports_reanalysis_and_old_traces_never_alert(api, told):
    narrower = [tool("get_loan", loan_id=LOAN_ID, branch=TEXT)]
    documents = [*burst("file"), library.good("changed", tools=narrower)]
    import_spans(api.project.pk, map(transcript.to_span, documents))
    api.send(*burst("old", started_at="2024-01-01T00:00:00Z", agent="archive"))
    for kind in ("tool_error", "invalid_arguments"):
        tuning.switch_kind(api.project.pk, kind, on=False)
    only(api, *set(AlertRule.Type) - {"tool_errors"})
    api.send(*burst("live", agent="other"))
    tuning.switch_kind(api.project.pk, "invalid_arguments", on=True)
    list(reanalyse(Trace.objects.all()))
    assert len(api.issues()) >= 3
    assert told() == []


@pytest.mark.parametrize(("failing", "good", "expected"), [(4, 6, 1), (3, 7, 0), (9, 0, 0)])
def test_a_tools_error_rate_needs_over_30_percent_and_enough_calls(
    api, told, failing, good, expected
):
    only(api, "tool_errors")
    api.send(*burst("a", failing), *burst("b", good, library.good))
    assert told() == [("alert", "tool_errors")] * expected


def test_a_flapping_rate_waits_out_its_cool_down(api, told):
    only(api, "tool_errors")
    api.send(*burst("a"))
    assert told() + told(7) == [("alert", "tool_errors"), ("recovery", "tool_errors")]
    api.send(*burst("b"))
    assert told() + told(31) == []
    api.send(*burst("c"))
    assert told() == [("alert", "tool_errors")]


def test_resolving_ends_an_incident_and_a_regression_is_another(api, told):
    api.send(library.failing("a"))
    told()
    issue = api.get("issues")["results"][0]["id"]
    api.patch(f"issues/{issue}", {"status": "resolved"})
    assert told() == [("recovery", "new_issue")]
    api.send(*burst("b", 1))
    assert told(1) == [("alert", "regression")]


def test_a_known_issue_that_escalates_alerts(api, told):
    only(api, "escalation")
    api.send(library.failing(started_at=to_iso(now_ms() - 5 * 3_600_000)), *burst("a"))
    escalation.find_escalations()
    assert told() == [("alert", "escalation")]


def test_a_muted_issue_does_not_alert_through_a_rate(api, told):
    api.send(library.failing(started_at="2024-01-01T00:00:00Z"))
    api.patch(f"issues/{api.get('issues')['results'][0]['id']}", {"status": "muted"})
    api.send(*burst("a"))
    assert told() == []


def test_a_risky_action_is_not_hidden_in_an_incident_under_way(api, told):
    api.send(*burst("a"))
    told()
    risky = tool("cancel_hold", hold_id=TEXT) | {"requires_confirmation": True}
    run = (
        user("Where is hold H-123?"),
        calls("cancel_hold", {"hold_id": "H-123"}, {"ok": True}),
        says("Cancelled."),
    )
    api.send(conversation(*run, tools=[risky], agent="librarian"))
    assert told() == [("alert", "no_consent")]


def test_a_breaking_tool_change_alerts_until_it_is_cleared(api, told, browser):
    for definition in (tool("get_loan", a=TEXT), tool("get_loan", ["a"], a=TEXT, b=TEXT)):
        api.post("/api/v1/tools", [definition])
    assert told() == []
    api.post("/api/v1/tools", [tool("get_loan", b=TEXT)])
    assert told() == [("alert", "tool_change")]
    for change in incidents.ToolChange.objects.all():
        browser.post(api.page(f"/reminders/{change.pk}/clear"))
    assert told() == [("recovery", "tool_change")]


def test_cost_over_the_threshold_alerts(api, told):
    for n, expected in enumerate([[], [("alert", "cost")]]):
        api.send(
            library.good(
                f"{n}", model="gpt-4o", usage={"prompt_tokens": 12_000_000, "completion_tokens": 1}
            )
        )
        assert told() == expected


def test_an_agent_is_silent_after_steady_traffic_but_not_after_one_batch(api, told):
    api.send(*burst("once", 50, library.good, agent="nightly"))
    for minute in range(12):
        api.send(*burst(f"m{minute}.", 3, library.good))
        assert told(1) == []
    assert told(20) == []
    assert told(15) + told(300) == [("alert", "silence")]
    assert api.get("alerts")["results"][0]["title"] == "librarian has stopped sending traces"
    api.send(library.good("back"))
    assert told() == [("recovery", "silence")]


def test_a_silence_holds_an_alert_back_until_it_ends(api, told, browser):
    browser.post(api.page("/alerts/silences"), {"agent": "librarian", "hours": 1})
    api.send(library.failing())
    assert told() + told(50) == []
    api.send(*burst("more", 1))
    assert "Silenced" in browser.get(api.page("/alerts")).text
    assert told(15) == [("alert", "new_issue")]


def test_a_failed_delivery_is_logged_and_tried_again_and_no_redirect_is_followed(
    api, told, receiver, browser
):
    receiver.answers += [(307, b""), (500, b"")]
    api.send(library.failing())
    told()
    assert "It answered 307." in browser.get(api.page("/alerts/channels")).text
    told(0.1), told(1), told(5)
    assert [each.path for each in receiver.received] == ["/"] * 3
    assert len({each.headers["X-Misstep-Delivery"] for each in receiver.received}) == 1
    assert Delivery.objects.get().status == "sent"


def test_acknowledging_stops_the_retries_and_then_no_recovery_follows_an_alert_that_never_came(
    api, told, receiver
):
    receiver.answers += [(500, b"")]
    api.send(library.failing())
    told()
    assert api.post(f"/api/v1/alerts/{Incident.objects.get().pk}/acknowledge", {}).json()[
        "acknowledged"
    ]
    assert told(1) + told(70) == []


NAME = "<!channel> <at user_id=all>"


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("slack", "/services/T1/B1/x1"),
        ("feishu", "/hook/a"),
        ("dingtalk", "/send?access_token=a"),
        ("wecom", "/send?key=a"),
    ],
)
def test_each_chat_gets_inert_text_at_its_own_address(api, root, receiver, wait, kind, path):
    assert add_channel(api, root, kind, url=receiver.url + path).status_code == 302
    api.send(library.failing(agent=NAME))
    wait()
    (sent,) = receiver.received
    text = json.dumps(sent.json, ensure_ascii=False)
    assert (sent.path[: len(path)], Delivery.objects.get().status) == (path, "sent")
    assert all(
        each in text
        for each in ("invalid loan_id", "‹!channel›", "Since: ", "First step: ", "/issues/")
    )
    assert "<" not in text
    if kind == "slack":
        assert sent.json["text"].startswith("[library] New issue")  # what a notification shows
    if kind == "feishu":
        key = f"{sent.json['timestamp']}\ns3cret".encode()
        assert base64.b64decode(sent.json["sign"]) == hmac.digest(key, b"", "sha256")
    if kind == "dingtalk":
        query = parse_qs(urlsplit(sent.path).query)
        signed = f"{query['timestamp'][0]}\ns3cret".encode()
        assert base64.b64decode(query["sign"][0]) == hmac.digest(b"s3cret", signed, "sha256")

    test = api.page(f"/alerts/channels/{Channel.objects.get().pk}/test")
    refusals = [(200, b'{"code": 19021, "errcode": 310000}'), (302, b"ok")]
    for refusal in (*refusals, (200, b"<html>Sign in</html>"), (200, b"{}"), (200, b"")):
        receiver.answers.append(refusal)
        assert "The test failed" in root.post(test, follow=True).text
    assert "was accepted" in root.post(test, follow=True).text
    assert len(receiver.received) == 7


def said_of_a_test_in_chinese(api, root):
    test = api.page(f"/alerts/channels/{Channel.objects.get().pk}/test")
    return root.post(test, follow=True, headers={"Accept-Language": "zh-CN"}).text


@pytest.mark.parametrize(
    ("answer", "said"),
    [(b'{"errcode": 310000}', "钉钉拒绝了这条消息，错误码 310000"), (b"<html>", "不是钉钉机器人")],
)
def test_dingtalks_refusal_is_in_the_readers_language(api, root, receiver, answer, said):
    add_channel(api, root, "dingtalk", url=receiver.url)
    receiver.answers.append((200, answer))
    assert said in said_of_a_test_in_chinese(api, root)


@pytest.mark.parametrize(
    ("kind", "said"), [("dingtalk", "无法连接，请检查地址"), ("email", "无法连接邮件服务器")]
)
def test_a_failed_connection_is_in_the_readers_language(api, root, kind, said):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host, port = deaf.getsockname()
        mail = {"server": host, "port": port, "security": "insecure", "secret": ""}
        mail |= {"sender": "a@example.com", "recipients": "b@example.com"}
        add_channel(api, root, kind, url=f"http://{host}:{port}/", **mail)
        assert said in said_of_a_test_in_chinese(api, root)


def test_pagerduty_resolves_what_it_triggered(api, root, receiver, wait, monkeypatch):
    monkeypatch.setitem(PAGERDUTY_API_LOOKUP, "us", receiver.url)
    add_channel(api, root, "pagerduty", region="us")
    api.send(library.failing())
    wait(), wait(70)
    trigger, resolve = (each.json for each in receiver.received)
    assert (trigger["event_action"], trigger["routing_key"]) == ("trigger", "s3cret")
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])


def test_an_email_is_plain_text_with_one_subject_line(api, root, wait):
    with receiving(smtp=True) as mail:
        server = {
            "server": "127.0.0.1",
            "port": mail.server_port,
            "security": "insecure",
            "secret": "",
        }
        add_channel(
            api, root, "email", **server, sender="a@example.com", recipients="b@example.com"
        )
        api.send(library.failing(agent="客服\r\nBcc: c@example.com"))
        wait()
    message = email.message_from_bytes(mail.received[0], policy=email.policy.default)
    assert (message["To"], message["Bcc"], message.get_content_type()) == (
        "b@example.com",
        None,
        "text/plain",
    )
    assert message["Subject"].startswith("[library] New issue")
    assert "Agent: 客服 Bcc" in message.get_content()


@pytest.mark.parametrize(
    ("address", "by_default", "if_allowed"),
    [
        *((each, None, None) for each in ("8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8")),
        *(
            (each, addresses.PRIVATE, None)
            for each in """127.0.0.1 ::1 10.1.2.3 192.168.0.1 100.64.0.1 fd12::1
            ::ffff:10.0.0.1 64:ff9b::a00:1""".split()
        ),
        *(
            (each, addresses.NEVER, addresses.NEVER)
            for each in """169.254.169.254 fe80::1%eth0 ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe
            2002:a9fe:a9fe:: 0.0.0.0 :: 224.0.0.1 100.100.100.200 fd00:ec2::254""".split()
        ),
    ],
)
def test_the_address_check(address, by_default, if_allowed):
    assert [addresses.refusal_of(address, each) for each in (False, True)] == [
        by_default,
        if_allowed,
    ]


def test_only_a_server_admin_allows_a_private_target_and_only_that_target(
    api, root, browser, receiver
):
    secure = receiver.url.replace("http:", "https:")
    assert "private address" in add_channel(api, browser, url=secure).text
    assert "needs TLS" in add_channel(api, browser, url=receiver.url).text
    add_channel(api, root, url=f"{receiver.url}/very-secret")
    url, form = (
        api.page(f"/alerts/channels/{Channel.objects.get().pk}"),
        {"name": "new", "language": "en"},
    )
    assert (
        "private address"
        in browser.post(url, form | {"url": f"{secure}/other", "secret": "x"}).text
    )
    assert browser.post(url, form).status_code == 302
    assert "was accepted" in browser.post(f"{url}/test", follow=True).text
    shown = browser.get(url).text + str(Channel.objects.values().get())
    assert "very-secret" not in shown
    assert "s3cret" not in shown
    assert api.signed_in(Membership.Role.MEMBER).post(f"{url}/test").status_code == 403
    assert Api("other").signed_in().get(url).status_code == 404


def test_a_rule_is_edited_and_routed_to_its_channel(api, root, told, receiver):
    add_channel(api, root, url=f"{receiver.url}/second", name="second")
    only(api, "tool_errors")
    form = {"is_on": "on", "threshold": 5, "least": 2, "minutes": 5, "cool_down": 0}
    form["channels"] = Channel.objects.get(name="second").pk
    root.post(api.page(f"/alerts/rules/{AlertRule.objects.get(is_on=True).pk}"), form)
    assert "Over 5% of at least 2 calls" in root.get(api.page("/alerts/rules")).text
    api.send(library.failing(), library.good())
    told()
    assert [each.path for each in receiver.received] == ["/second"]


def test_the_hand_over_sorts_the_shift(api, browser):
    def issue_of(agent, **fields):
        api.send(*burst(f"{agent}{len(fields)}", 1, agent=agent, **fields))
        return next(each["id"] for each in api.get("issues")["results"] if each["agent"] == agent)

    old = {
        name: issue_of(name, started_at="2024-01-01T00:00:00Z")
        for name in ("back", "fixed", "known")
    }
    api.patch("issues", {"ids": [old["back"], old["fixed"]], "status": "resolved"})
    for name in ("back", "known", "fresh"):
        issue_of(name)
    shown = browser.get(api.page("/handover")).context
    groups = {name: [each.issue.agent for each in ranked] for name, _, _, ranked in shown["groups"]}
    assert groups == {"new": ["fresh"], "regressed": ["back"], "open": ["known"]}
    assert [each.agent for each in shown["fixed"]] == ["fixed"]


def other_failure(name, failing_tool="renew_loan", count=1, times=1, **fields):
    errors = [calls(failing_tool, {}, {"error": "timed out"}, f"c{n}") for n in range(times)]
    fields = {"agent": "librarian", "tools": [tool(failing_tool)]} | fields
    return [
        conversation(
            user(f"Renew {name}{n}"), *errors, says("It failed."), id=f"{name}{n}", **fields
        )
        for n in range(count)
    ]


def set_status(api, status, tool_name="get_loan"):
    ids = [each["id"] for each in api.get("issues")["results"] if each["tool"] == tool_name]
    assert api.patch("issues", {"ids": ids, "status": status}).status_code == 200


def titles(receiver):
    return [each.json["title"] for each in receiver.received]


def over(title):
    return title.replace("New issue", "Over")


INVALID, TIMEOUT = (
    "New issue: get_loan is called with an invalid loan_id",
    "New issue: renew_loan times out",
)


def test_a_failure_that_only_came_at_the_same_time_is_told_once_it_outlasts_the_first(
    api, told, receiver
):
    api.send(library.failing())
    told()
    api.send(*other_failure("b"))
    assert told(1) == []
    set_status(api, "resolved")
    told(), told(4), told(60)
    assert titles(receiver) == [INVALID, over(INVALID), TIMEOUT, over(TIMEOUT)]


def test_a_mixed_burst_that_fades_out_is_still_one_incident(api, told):
    api.send(library.failing())
    assert told() + told(1.5) == [("alert", "new_issue")]
    api.send(*other_failure("b"))
    assert [each for minutes in (0, 57, 1, 1, 1, 1, 1, 9) for each in told(minutes)] == [
        ("recovery", "new_issue")
    ]


def test_a_change_of_another_tool_is_not_hidden_in_an_incident(api, told, receiver):
    api.post("/api/v1/tools", [tool("renew_loan", a=TEXT)])
    api.send(library.failing())
    told()
    api.post("/api/v1/tools", [tool("renew_loan", b=TEXT)])
    assert told() == [("alert", "tool_change")]
    assert "/tools/" in receiver.received[1].json["url"]


def test_agents_share_an_alert_only_if_they_fail_at_once(api, told, receiver):
    api.send(*burst("a", 2), *other_failure("b", agent="clerk"))
    assert told() == [("alert", "new_issue")]
    assert receiver.received[0].json["also"] == [f"{TIMEOUT} (clerk)"]
    api.send(*other_failure("c", "lock_door", agent="porter"))
    assert told() == [("alert", "new_issue")]


def test_a_silenced_failure_is_told_later_though_another_was_told_meanwhile(
    api, told, browser, receiver
):
    browser.post(api.page("/alerts/silences"), {"tool": "get_loan", "hours": 1})
    api.send(library.failing(), *other_failure("b"))
    told(), told(30)
    api.send(*burst("a", 1))
    told(32)
    assert sorted(titles(receiver)) == [INVALID, TIMEOUT, over(TIMEOUT)]


def test_a_merge_is_no_recovery(api, told):
    api.send(*other_failure("old", count=3, started_at="2024-01-01T00:00:00Z"), library.failing())
    assert told() == [("alert", "new_issue")]
    issues.merge(list(Issue.objects.all()), None)
    assert told() + told(40) == []
    api.send(*burst("a", 1))
    assert told(40) == []
    assert told(30) == [("recovery", "new_issue")]


def test_muting_ends_a_rate_and_hides_no_other_failure_of_that_tool(api, told, receiver):
    api.send(*other_failure("a", "get_loan", count=12, times=2))
    told()
    set_status(api, "muted")
    assert told() == [("recovery", "new_issue")]
    assert "muted" in receiver.received[1].json["text"]
    api.send(*burst("b", 1))
    assert told() == [("alert", "new_issue")]


def test_a_recovery_says_why_and_names_what_its_alert_named(api, told, receiver):
    only(api, "tool_errors")
    api.send(*burst("a"))
    told()
    AlertRule.objects.update(is_on=True)
    assert told(1) == []
    AlertRule.objects.update(is_on=False)
    assert told() == [("recovery", "tool_errors")]
    assert receiver.received[1].json["text"].startswith("Its rule was switched off or deleted.")


def test_a_rate_is_not_said_to_be_older_than_its_first_failure(api, told, receiver):
    only(api, "failure_rate")
    before = to_iso(now_ms() - 60_000)
    api.send(*burst("a"))
    told()
    assert receiver.received[0].json["since"] > before


def test_a_channel_hears_first_of_what_is_routed_to_it_and_still_holds(api, root, told, receiver):
    api.send(*burst("a"))
    told()
    for minutes, routed, rule in ((0, "tool_errors", "tool_errors"), (7, None, "failure_rate")):
        AlertRule.objects.filter(type="new_issue").update(is_on=bool(routed))
        told(minutes)
        add_channel(api, root, url=receiver.url, name=rule)
        for each in AlertRule.objects.all():
            each.channels.set(
                Channel.objects.all() if each.type == rule else Channel.objects.all()[:1]
            )
        assert told() == [("alert", rule)]


def test_an_alert_that_is_tried_again_by_hand_is_followed_by_its_recovery(
    api, root, told, receiver
):
    receiver.answers += [(500, b"")] * 7
    api.send(library.failing())
    for minutes in (0, 1, 1, 3, 11, 31, 61, 1):
        told(minutes)
    alert = Delivery.objects.get(what="alert", status="failed")
    root.post(api.page(f"/alerts/deliveries/{alert.pk}/retry"))
    assert told() == [("alert", "new_issue"), ("recovery", "new_issue")]


def test_a_page_that_is_not_feishus_answer_is_no_delivery(api, root, receiver):
    add_channel(api, root, "feishu", url=receiver.url)
    receiver.answers.append((200, b"<html>Sign in</html>"))
    assert deliveries.send_test(Channel.objects.get()).status == "failed"


def test_a_recovery_says_so_if_late_spans_took_the_finding_back(api, told, receiver):
    messages = user("Loan 10001?") + calls("get_loan", {"loan_id": "10001"}, {"due": "05-01"})
    asked, ran, answered, root = otlp.run_of(messages + says("Soon."))
    api.export(asked, root)
    assert told() == [("alert", "new_issue")]
    api.export(ran, answered)
    assert told() == [("recovery", "new_issue")]
    assert "taken back" in receiver.received[1].json["text"]


def test_steady_healthy_traffic_never_alerts(api, told):
    for step in range(40):
        api.send(*burst(f"m{step}.", 4, library.good))
        assert told(2) == []


def test_a_member_changes_no_rule_or_channel(api, told):
    told()
    member, rule = (
        api.signed_in(Membership.Role.MEMBER),
        incidents.rules.rules_of(api.project.pk)[0],
    )
    paths = (
        f"rules/{rule.pk}",
        "rules/new?type=cost",
        "channels/new?type=slack",
        "deliveries/1/retry",
    )
    assert {member.post(api.page(f"/alerts/{each}")).status_code for each in paths} == {403}


@pytest.mark.parametrize("failures", [1, 3])
def test_a_regression_is_put_down_to_the_version_that_brought_it_back(
    api, browser, told, receiver, failures
):
    def send(version, count, make):
        documents = burst(version, count, make, prompt_version=version)
        for each in documents:  # all in their first turn, so that only the version stands out
            each["messages"][1:-4] = []
        api.send(*documents)

    only(api, "regression")
    send("v1", 10, library.good)
    send("v2", 25, library.failing)
    send("v3", 60, library.good)
    pk = Issue.objects.get().pk
    api.patch(f"issues/{pk}", {"status": "resolved", "prompt_version": "v3"})
    send("v4", failures, library.failing)
    assert told() == [("alert", "regression")]
    alert = receiver.received[0].json
    assert "Came back on: Prompt version v4" in alert["text"]
    if failures == 1:
        assert "v2" not in alert["text"]
        return
    sentences = ["100% on v4, 0% on the others except v2", "100% on v2, 0% on the others except v4"]
    assert alert["suspect"] == f"Prompt version, {sentences[0]}"
    assert [each["sentence"] for each in api.get(f"issues/{pk}")["suspects"]] == sentences
    assert "from v3 to v4" in browser.read(api.page(f"/issues/{pk}"))


def test_a_channel_tells_the_time_in_its_makers_zone(api, root, receiver, wait):
    User.objects.update(time_zone="Asia/Shanghai")
    assert '"Asia/Shanghai" selected' in root.get(api.page("/alerts/channels/new?type=slack")).text
    add_channel(api, root, url=receiver.url)
    api.send(library.failing())
    wait()
    local = to_iso(Issue.objects.get().first_seen_ms + 8 * 3_600_000)[:16].replace("T", " ")
    assert f"Since: {local} Asia/Shanghai" in receiver.received[0].json["text"]


@pytest.mark.parametrize("kind", ["webhook", "dingtalk"])
def test_a_delivery_error_is_in_the_readers_language(api, root, receiver, kind):
    add_channel(api, root, kind, url=receiver.url)
    receiver.answers.append((404, b""))
    User.objects.update(language="zh-hans")
    page = root.post(api.page(f"/alerts/channels/{Channel.objects.get().pk}/test"), follow=True)
    assert page.text.count("对方返回了 404。") == 2


def test_an_incident_says_how_many_channels_were_told(api, root, told, receiver):
    for name in "ab":
        add_channel(api, root, name=name, url=receiver.url)
    receiver.answers.append((404, b""))
    api.send(library.failing())
    told()
    for path in ("/alerts", "/handover"):
        assert "Delivered to 2 of 3 channels" in root.get(api.page(path)).text


def test_a_chinese_alert_has_chinese_punctuation(api, told, receiver):
    Channel.objects.update(language="zh", includes_text=True)
    api.send(*burst("good", 60, library.good), *burst("a", 40), *other_failure("b", agent="kiosk"))
    told()
    told(62)
    alert, recovery = (each.json for each in receiver.received)
    for text in (alert["text"], recovery["text"]):
        assert [each for each in (", ", "; ", " (", "。 ") if each in text] == []
    assert all(re.match(r"\w+：", line) for line in alert["text"].splitlines()[1:])
    assert recovery["title"] == "已结束：调用 get_loan 时 loan_id 不合法"


def test_the_hand_over_has_watched_cases_and_counts_what_came_and_went(api, browser):
    pk = api.case_of(library.failing())
    api.post(f"/api/v1/cases/{pk}/steps", {"to": "watching", "reason": "x"})
    set_status(api, "resolved")
    shown = browser.get(api.page("/handover"))
    assert [count for _, _, count, _ in shown.context["groups"]] == [1, 0, 0]
    assert api.page(f"/cases/{pk}") in shown.text


def test_an_incident_says_what_holds_it_open_after_its_issue_is_resolved(api, browser, told):
    api.send(*burst("a"))
    told()
    assert "stays open" not in browser.get(api.page("/alerts")).text
    set_status(api, "resolved")
    assert told() == []
    assert re.search("stays open.*of calls of get_loan", browser.get(api.page("/alerts")).text)


def test_the_channel_form_helps_a_server_admin_and_keeps_what_was_typed(api, root, receiver):
    for url in (receiver.url, receiver.url.replace("http", "https")):
        refused = add_channel(api, root, url=url, allows_private="").text
        assert "Tick “Allow a private address" in refused
        assert 'value="s3cret"' in refused
    assert add_channel(api, root, url=f"{receiver.url.replace(':', '：')}/ａ").status_code == 302
    deliveries.send_test(Channel.objects.get())
    assert receiver.received[0].path == "/%EF%BD%81"
