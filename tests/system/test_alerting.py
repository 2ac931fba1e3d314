"""Alerts, playbooks, ask and MCP, on a running server."""

import asyncio
import json
import os
import signal
import sys
import time

import pytest
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect

from bench.servers import sign_in as session_of
from bench.servers import wait_for
from tests.support import library
from tests.support.deciding_model import deciding_model
from tests.support.receiver import receiving
from tests.system.test_browser import sign_in
from tests.system.test_serve import children


def send_burst(server, key, numbers):
    for n in numbers:
        run = library.failing(f"t{n}", f"L-{10000 + n}")
        assert server.request("POST", "/api/v1/traces", json.dumps(run), key)[0] == 202


def post_form(server, path, **fields):
    session = session_of(server)
    fields["csrfmiddlewaretoken"] = session.cookies["misstep_csrf"]
    assert session.post(server.url + path, fields, allow_redirects=False).status_code == 302


@pytest.mark.parametrize("restart_at", [None, "the burst", "the alert"])
@pytest.mark.slow
def test_a_burst_reaches_a_receiver_as_exactly_one_alert(server, restart_at):
    def restart_if(moment):
        for pid in children(server)[1:] if restart_at == moment else ():  # all but the web server
            os.kill(pid, signal.SIGKILL)

    key = server.new_key("default")
    with receiving() as receiver:
        channel = {"name": "local", "language": "en", "url": receiver.url, "secret": "s"}
        post_form(server, "/p/1/alerts/channels/new?type=webhook", **channel, allows_private="on")
        started = time.monotonic()
        send_burst(server, key, range(30))
        restart_if("the burst")
        send_burst(server, key, range(30, 60))
        wait_for(lambda: receiver.received)
        print(f"alert after {time.monotonic() - started:.1f} s")
        wait_for(lambda: "Sent" in session_of(server).get(f"{server.url}/p/1/alerts").text)
        restart_if("the alert")
        send_burst(server, key, range(60, 90))
        server.settle(key)
        time.sleep(7)  # longer than a second alert would take
        assert [each.json["event"] for each in receiver.received] == ["alert"]
    (issue,) = server.get("/api/v1/issues", key)["results"]  # a killed worker may have used an id
    assert receiver.received[0].json["url"] == f"{server.url}/p/1/issues/{issue['id']}"


def test_on_call_adds_a_channel_asks_ticks_a_step_and_edits_the_playbook(page, server):
    key = server.new_key("default")
    send_burst(server, key, range(3))
    server.settle(key)
    sign_in(page, server)
    page.get_by_role("link", name="Alerts").click()
    page.get_by_role("link", name="Add a channel").click()
    page.get_by_text("Add a channel").click()
    page.get_by_role("link", name="Feishu").click()
    with receiving() as receiver:
        page.get_by_label("Name").fill("值班群")
        page.get_by_label("Webhook address").fill(receiver.url)
        page.get_by_label("Allow a private address").check()
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_role("status")).to_have_text("The test message was accepted.")

    page.keyboard.press("a")
    page.keyboard.insert_text("get_loan 参数老是传错")
    page.keyboard.press("Enter")
    expect(page.locator("#playbooks a").first).to_have_text("参数不合法")
    page.locator("#issues a.title").first.click()
    page.get_by_role("checkbox", name="Step 2").click()
    expect(page.get_by_role("checkbox", name="Step 2")).to_be_checked()
    expect(page.get_by_role("checkbox", name="Step 2")).to_be_in_viewport()
    expect(page.locator("#history")).to_contain_text("admin Did a step of the playbook")
    page.locator("#playbook").get_by_role("link", name="an example").click()
    expect(page.locator(".verdict")).to_contain_text("Root cause")
    page.go_back()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Text, in Markdown").fill("- [ ] Ring the desk about {{tool}}.")
    expect(page.locator("#preview")).to_have_text("Ring the desk about the tool.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#history")).to_contain_text("admin")


@pytest.mark.slow
def test_an_mcp_client_walks_from_a_question_to_a_repro_and_a_run(server):
    keys = {scope: server.new_key("default", scope) for scope in ("read", "write")}
    send_burst(server, keys["write"], range(3))
    server.settle(keys["write"])
    server.request("POST", "/api/v1/sets", '{"name": "gate"}', keys["write"])

    def connected(scope):
        key = keys[scope]["Authorization"].removeprefix("Bearer ")
        environment = {"MISSTEP_URL": server.url, "MISSTEP_KEY": key}
        return Client(
            StdioServerParameters(
                command=sys.executable, args=["-m", "misstep", "mcp"], env=environment
            )
        )

    async def call(client, name, **arguments):
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def walk():
        async with connected("read") as client:
            issue = (await call(client, "ask", question="it passes bad loan ids"))["issues"][0][
                "id"
            ]
            assert (await call(client, "list_issues"))["results"][0]["id"] == issue
            trace = (await call(client, "get_issue", issue_id=issue))["latest_traces"][0]["id"]
            assert (await call(client, "get_diagnosis", trace_id=trace))["root_cause"][
                "kind"
            ] == "invalid_arguments"
            assert (
                f"]({server.url}/p/1/traces/"
                in (await call(client, "get_playbook", issue_id=issue))["markdown"]
            )
            repro = await call(client, "get_repro", issue_id=issue)
            assert repro["request"]["messages"][-1]["content"].startswith("When is loan L-")
            assert (await client.call_tool("get_diagnosis", {"trace_id": ""})).is_error
            refused = await client.call_tool("make_case", {"trace_id": trace})
            assert "needs write" in refused.content[0].text
        async with connected("write") as client:
            found = await call(client, "list_regression_sets")
            where = {"set_id": found["sets"][0]["id"]}
            await call(client, "make_case", trace_id=trace, **where)
            where["endpoint"] = found["endpoints"][0]["name"]
            run = await call(client, "start_regression_run", **where, prompt=library.FIXED_PROMPT)
            while run["status"] in ("queued", "running"):
                await asyncio.sleep(0.2)
                run = await call(client, "get_regression_run", run_id=run["id"])
            assert run["outcome"] == "passed"

    with deciding_model(library.reply) as model:
        limits = {"timeout": 9, "concurrency": 2, "daily_calls": 99, "daily_tokens": 10**6}
        post_form(
            server, "/p/1/endpoints/new", name="m", url=model.url, for_all_projects="on", **limits
        )
        asyncio.run(asyncio.wait_for(walk(), 60))
