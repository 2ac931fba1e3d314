"""The on-call questions, each within two clicks of the first screen, on the demo."""

import json
import re

import pytest
from playwright.sync_api import expect

from bench.servers import running_misstep, wait_for
from tests.support import library
from tests.system.test_browser import sign_in


@pytest.fixture
def demo(page, tmp_path, stack):
    with running_misstep(tmp_path, stack, "--demo") as server:
        wait_for(lambda: "is ready" in server.log.read_text())
        page.set_viewport_size({"width": 1280, "height": 720})
        sign_in(page, server)
        yield server


def test_every_question_is_answered_in_two_clicks_and_pages_work_by_keyboard_and_on_a_phone(
    page, demo
):
    first_screen, top = page.url, page.locator("#top-issues a.title")

    def top_issue():
        page.goto(first_screen)
        top.first.click()

    # What fails most? Silent loops?
    expect(top.first).to_have_text("get_order is called with an invalid order_id")
    expect(top.first).to_be_in_viewport()
    expect(top.filter(has_text="track_parcel is called again and again")).to_have_count(1)

    # Since when? Which prompt version?
    top_issue()
    expect(page.locator("#onset")).to_contain_text(
        re.compile(r"It began .* \(2\sdays ago\).*Prompt version v8 first ran", re.DOTALL)
    )
    expect(page.locator("#onset .annotation")).to_contain_text(["Onset"])
    expect(page.locator("#suspects .sentence")).to_have_text(
        re.compile(r"Prompt version: \d+% on v8, [\d.]+% on v7")
    )
    expect(page.locator("#suspects .come").first).to_contain_text("digits alone")
    expect(page.locator("#playbook [data-suspects] code").first).to_have_text("Prompt version v8")
    page.locator("#onset .point path").last.click(force=True)
    expect(page.locator(".applied")).to_contain_text("invalid order_id")

    # Which layer?
    top_issue()
    page.get_by_role("link", name="Open the trace").click()
    expect(page.locator(".verdict")).to_contain_text("Root cause: Tool call layer")
    expect(page.locator("#step mark").first).to_be_visible()

    # A minimal repro? Into a regression set?
    top_issue()
    page.get_by_role("button", name="Minimal repro").click()
    expect(page.locator("#repro")).to_contain_text(re.compile(r"Tools\s*8 → [12]"))
    top_issue()
    page.get_by_role("button", name="Add to regression set").click()
    expect(page.get_by_role("status")).to_contain_text("Added to “Before each release”")
    expect(page.locator("#expectations")).to_contain_text(
        re.compile(r'valid call of get_order \{"order_id":"SO-')
    )

    _changes_are_found_from_the_overview(page, first_screen)
    _filters_follow_every_link(page, first_screen)
    _the_trace_list_works_by_keyboard(page, demo, first_screen)
    page.set_viewport_size({"width": 390, "height": 800})
    boards = [f"/dashboards/{name}" for name in "tools parsing context retries cost safety".split()]
    registry = "/review /review/1 /judge /judge/calibration "
    registry += "/alerts /handover /readiness /playbooks /ask?q=get_order /prompts /prompts/1 "
    registry += "/prompts/1/compare /tools /tools/1 /tools/check /cases/1/try"
    for path in ["", "/issues", "/issues/1", "/traces", *boards, *registry.split()]:
        page.goto(first_screen + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        for current in page.locator(":is(.sidebar nav, .tabs) > [aria-current]").all():
            expect(current).to_be_in_viewport(ratio=0.95)
    page.goto(f"{first_screen}/dashboards/cost")
    expect(page.locator(".xtick text").filter(has_text="Answering")).to_be_visible()


def _changes_are_found_from_the_overview(page, first_screen):
    page.goto(first_screen)
    page.get_by_role("link", name="Prompt support: v7 → v8").click()
    moved = page.locator("#moved table")
    expect(moved.filter(has_text="Came or grew").locator("a.title")).to_have_text(
        ["get_order is called with an invalid order_id"]
    )
    expect(moved.filter(has_text="Went away").locator("a.title")).to_contain_text(["list_invoices"])

    page.goto(first_screen)
    page.get_by_role("link", name="check_stock returns other fields").click()
    expect(page.locator("#changes")).to_contain_text(
        re.compile(
            r"no longer have available.*: [\d.]+% before, \d\d% after.*Prompt support", re.DOTALL
        )
    )
    expect(page.locator("#tool-issues")).to_contain_text("check_stock is called again and again")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#changes")).to_contain_text("Cleared by admin")


def _filters_follow_every_link(page, first_screen):
    page.goto(first_screen)
    page.get_by_label("Model").select_option("qwen-plus")
    page.get_by_role("link", name="24 hours").click()
    page.get_by_role("link", name="Context", exact=True).click()
    page.get_by_text("As a table").first.click()
    page.locator(".as-table a").first.click()
    assert re.search(r"/traces\?range=24h&model=qwen-plus&has=turn", page.url)


def _the_trace_list_works_by_keyboard(page, server, first_screen):
    page.goto(f"{first_screen}/traces")
    page.get_by_text("Views").click()
    page.get_by_role("link", name="Failed refunds").click()
    titles, drawer = (
        page.locator("a.title").all_inner_texts(),
        page.get_by_role("dialog", name="Trace"),
    )
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    for keys, position in (("", 0), ("jj", 2), ("k", 1)):
        page.keyboard.type(keys)
        expect(drawer.locator("h2").first).to_have_text(titles[position])
    drawer.get_by_role("link", name="Compare with a good trace").click()
    expect(page.locator(".sides th").first).to_contain_text("No failure found")

    page.goto(f"{first_screen}/traces")
    page.get_by_role("link", name="Live").click()
    document = json.dumps(library.good())
    assert (
        server.request("POST", "/api/v1/traces", document, server.new_key("Misstep demo"))[0] == 202
    )
    expect(page.locator("a.title").first).to_have_text("When is loan L-10002 due?")
