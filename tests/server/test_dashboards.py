"""Every figure against the traces that it links to."""

import csv
import html
import io
import json
import re
import time
from urllib.parse import urlsplit

import plotly.graph_objects as go
import pytest
from django.db import connection
from django.test import RequestFactory
from django.test.utils import CaptureQueriesContext

from dashboards.scope import Scope
from dashboards.views.boards import BOARDS
from dashboards.views.traces import _wanted
from misstep.demo.send import demo_runs
from tests.server.test_pages import HOSTILE
from tests.support import library
from tests.support.native import answer, ran
from tests.support.recount import assert_counters_equal_a_recount
from tests.support.transcripts import LIBRARY, calls, conversation, says, tool, user
from tracing import tuning
from tracing.clock import DAY, HOUR, now_ms, to_iso
from tracing.digest.worker import work_until_idle
from tracing.filters import find_traces
from tracing.models import Issue, Trace
from tracing.reanalysis import reanalyse
from tracing.storage import facets

PAGES = ["", "/issues", *(f"/dashboards/{name}" for name in BOARDS)]


def figures_in(page):
    return [
        json.loads(text)
        for text in re.findall(r'<script type="application/json">(.*?)</script>', page)
    ]


def links_in(page):
    """Each link to traces, with the number that it claims, if it does."""
    tagged = re.findall(r'href="(/p/\d+/traces\?[^"]*)"(?: data-traces="(\d+)")?', page)
    found = {html.unescape(url): int(count) for url, count in tagged if count}
    points = [
        point
        for figure in figures_in(page)
        for each in figure["data"]
        for point in each["customdata"]
    ]
    return found | {url: count for url, _, _, count in points if url}


def behind(api, url):
    request = RequestFactory().get(f"/?{urlsplit(url).query}")
    scope = Scope.of(request, api.project.pk, default="all")
    return find_traces(scope.catalogue, _wanted(request, scope))


def send_demo(api, hours, roots=True):
    now = now_ms()
    runs = list(demo_runs(now - hours * HOUR, now, now + 2 * DAY - 12 * HOUR))
    for run in runs if not roots else []:
        scope = run["scopeSpans"][0]
        scope["spans"] = scope["spans"][:-3]
    api.post("/v1/traces", {"resourceSpans": runs})
    work_until_idle()


@pytest.mark.parametrize(
    ("zone", "query"),
    [("Asia/Shanghai", "range=24h"), ("Asia/Kolkata", "range=7d&model=qwen-plus")],
)
def test_every_figure_equals_its_list_after_late_spans_a_merge_and_reanalysis(
    api, browser, zone, query
):
    send_demo(api, 47, roots=False)
    api.wait_out_the_quiet()
    send_demo(api, 47)
    ranked = [each["id"] for each in api.get("issues")["results"]]
    assert api.patch("issues", {"ids": ranked[1:4], "merge": True}).status_code == 200
    tuning.switch_kind(api.project.pk, "budget_exceeded", on=False)
    list(reanalyse(Trace.objects.all()))
    assert_counters_equal_a_recount()
    browser.cookies["misstep_zone"] = zone
    checked = 0
    for path in [*PAGES, f"/issues/{ranked[0]}", f"/issues/{ranked[1]}"]:
        page = browser.read(api.page(f"{path}?{query}"))
        for figure in figures_in(page):
            go.Figure(figure)  # Plotly itself checks every property
        for url, claimed in links_in(page).items():
            listed = behind(api, url).count()
            assert listed == claimed if claimed is not None else listed > 0, url
            checked += 1
    assert checked > 60
    overview = browser.get(api.page(f"?{query}"))
    traces, failed = (stat.now for stat in overview.context["board"].stats[:2])
    trends = html.unescape(re.findall(r'hx-get="([^"]*/trends[^"]*)"', overview.text)[0])

    def drawn(shape):
        return [
            sum(p[3] for each in f["data"] if each["type"] == shape for p in each["customdata"])
            for f in figures_in(browser.get(trends).text)[:2]
        ]

    assert drawn("bar") == [failed.traces, traces.traces]
    before = [stat.before for stat in overview.context["board"].stats[1::-1]]
    assert drawn("scatter") == ([each.traces for each in before] if "24h" in query else [0, 0])
    assert browser.get(failed.url).text.count("data-drawer") == min(failed.traces, 50)
    assert f"Times are in {zone}" in overview.text


def stats_of(browser, api, name):
    return {
        stat.label: stat.now.text
        for stat in browser.get(api.page(f"/dashboards/{name}")).context["board"].stats
    }


def test_each_dashboard_counts_what_happened(api, browser):
    tools = [
        *LIBRARY[:1],
        tool("cancel_hold", hold_id={"type": "string"}) | {"requires_confirmation": True},
    ]
    loan, usage = (
        {"loan_id": "L-10001"},
        {"usage": {"prompt_tokens": 1000, "completion_tokens": 100}},
    )

    def run(*parts):
        document = conversation(
            user("L-10001 and H1"), *parts, says("That is all."), tools=tools, model="gpt-4o-mini"
        )
        document["messages"] = [
            m | usage if m["role"] == "assistant" else m for m in document["messages"]
        ]
        return document

    slow, fine = (
        calls("get_loan", loan, "Error: timed out"),
        calls("get_loan", loan, {"due": "x" * 3000}),
    )
    api.send(
        run(slow, fine),
        run(slow, slow),
        run(fine, fine, fine),
        run(calls("get_loan", '{"loan_id": "L-', "Error: bad JSON"), calls("get_loan", loan, [])),
        run(
            calls("cancel_hold", {"hold_id": "H1"}, {"ok": True}),
            calls("renew", {}, "Error: unknown tool"),
        ),
    )
    assert list(stats_of(browser, api, "tools").values()) == ["10", "60%", "90%", "200.0", "200.0"]
    retries = stats_of(browser, api, "retries")
    assert (retries["Useful retries"], retries["Futile retries"], retries["Steps per trace"]) == (
        "1",
        "1",
        "3.2",
    )
    assert stats_of(browser, api, "parsing")["Parse failures"] == "6.2%"
    context = stats_of(browser, api, "context")
    assert (context["Tokens in a prompt"], context["Large results"]) == ("1,000", "4")
    cost = stats_of(browser, api, "cost")
    assert (cost["Tokens"], cost["Cost"], cost["Spent in loops"]) == (
        "17,600",
        "$0.0034",
        "$0.0004",
    )
    assert stats_of(browser, api, "safety")["With no confirmation"] == "1"
    pool = browser.get(api.page("/dashboards/parsing")).text.partition('id="pool"')[2]
    for shown in (
        "{&quot;loan_id&quot;: &quot;L-",
        "JSON arguments of get_loan",
        "Cut off",
        "Recovered",
    ):
        assert shown in pool


def panel_of(browser, api, name, title):
    board = browser.get(api.page(f"/dashboards/{name}")).context["board"]
    return next(panel for panel in board.panels if panel.title == title)


def test_a_prompt_is_set_against_the_window_of_the_model_that_got_it(api, browser):
    steps = [
        answer("Let me see.", model="gpt-4o-mini", usage={"input_tokens": 100}),
        answer("Soon.", model="gpt-4o", usage={"input_tokens": 100_000}),
    ]
    api.send({"request": "When?", "steps": steps})
    (row,) = panel_of(browser, api, "context", "Against the model’s window").rows
    assert [each.text for each in row] == ["gpt-4o", "100,000", "≤ 104,000", "128,000", "78%"]
    assert behind(api, row[1].url).count() == 1


def test_lost_context_is_one_kind_in_the_tile_and_in_the_chart(api, browser):
    overflow = {"type": "model", "error": "context_length_exceeded"}
    api.send({"request": "When?", "steps": [overflow]})
    stats = stats_of(browser, api, "context")
    assert (stats["Context overflows"], stats["Lost context"]) == ("1", "0")
    assert panel_of(browser, api, "context", "Lost context by turn").chart["data"][0]["y"] == [0]


@pytest.mark.parametrize("seconds", [1e306, 1.7e308])
def test_an_endless_wait_is_counted_as_a_long_one(api, seconds):
    retries = [{"error": "busy", "wait_seconds": seconds}] * 2
    api.send(library.good(), {"id": "waits", "steps": [ran("get", {}, "ok", retries=retries)]})
    assert sorted(api.found()) == ["good", "waits"]


def test_long_names_of_models_with_no_price_are_cut(api, browser):
    api.send({"steps": [answer("Soon.", model="W" * 190, usage={"input_tokens": 5})]})
    assert panel_of(browser, api, "cost", "Cost over time").hint == f"No price for {'W' * 31}…"


def test_the_previous_period_is_shown_only_if_the_project_was_there_for_it(api, browser):
    api.send(library.good("a"), library.good("b", started_at=time.time() - 26 * 3600))
    assert browser.get(api.page("?range=24h")).context["board"].stats[0].before is None
    api.send(library.good("c", started_at=time.time() - 45 * 3600))
    assert browser.get(api.page("?range=24h")).context["board"].stats[0].before.traces == 2


def test_the_number_of_queries_does_not_grow_with_the_data(api, browser):
    def counts():
        issue = Issue.objects.get(kind="invalid_arguments").pk
        paths = [
            api.page(path)
            for path in (
                *PAGES,
                "/trends",
                f"/issues/{issue}",
                f"/issues/{issue}/origin",
                "/traces?tool=get_order",
            )
        ]
        found = {}
        for path in [*paths, "/api/v1/issues", "/api/v1/traces"]:
            with CaptureQueriesContext(connection) as queries:
                (api.client if path.startswith("/api") else browser).get(path)
            found[path] = len(queries)
        return found

    send_demo(api, 60)
    few = counts()
    send_demo(api, 140)
    # A section that has something to show takes one query to load it.
    assert {path: count for path, count in counts().items() if count > few[path] + 1} == {}


def test_users_text_stays_text_in_charts_and_spreadsheets(api, browser):
    failing = calls(HOSTILE, {}, "Error: timed out")
    api.send(
        conversation(
            user("=SUM(A1) 发票"),
            failing,
            says("No."),
            tools=[tool(HOSTILE)],
            model=HOSTILE,
            id="912345678901234567",
            usage={"prompt_tokens": 5},
        )
    )
    drawn = [json.dumps(figures_in(browser.get(api.page(path)).text)) for path in PAGES]
    assert not [text for text in drawn if "<script" in text]
    assert sum("&lt;script&gt;" in text for text in drawn) == 2
    exported = browser.get(api.page("/traces/export?as=csv")).getvalue()
    (row,) = csv.DictReader(io.StringIO(exported.decode("utf-8-sig")))
    assert (row["title"], row["id"], exported[:3]) == (
        "'=SUM(A1) 发票",
        "'912345678901234567",
        b"\xef\xbb\xbf",
    )


def test_an_export_holds_every_trace_that_passes_the_filters(api, browser):
    api.send(library.failing(), *(library.good(f"g{n}") for n in range(510)))
    exported = browser.get(api.page("/traces/export?as=findings.jsonl&outcome=ok"))
    lines = exported.getvalue().splitlines()
    assert len({json.loads(line)["id"] for line in lines}) == len(lines) == 510
    assert json.loads(lines[0]) == api.get(f"traces/{json.loads(lines[0])['id']}")


def test_an_empty_list_says_when_analysis_is_behind(api, browser):
    api.send(library.good())
    api.post("/api/v1/traces", library.failing())
    assert "Analysis is behind" in browser.get(api.page("/traces?outcome=failed")).text
    assert api.client.get("/api/v1/traces?has=tool&where=colour:red").status_code == 400


def test_past_their_limits_names_are_counted_together_and_none_is_lost(api, browser, monkeypatch):
    monkeypatch.setattr(facets, "MAX_FACETS_PER_METRIC", 3)
    monkeypatch.setattr(facets, "MAX_SLICES", 2)
    for n in range(5):
        made = [calls(f"get_{n}{m}", {}, {"a": 1}) for m in range(2)]
        api.send(conversation(user("?"), *made, says("Here."), tools=[], agent=f"a{n}"))
    board = browser.get(api.page("/dashboards/tools")).context["board"]
    rows = {row[0].text: row[1] for row in board.panels[0].rows}
    assert (len(rows), rows["(other)"].text, board.stats[0].now.text) == (4, "7", "10")
    assert behind(api, rows["(other)"].url).count() == rows["(other)"].traces == 4


def test_a_trace_is_compared_with_the_most_similar_good_run(api, browser):
    api.send(library.good("near", asks="Which branches does the library have for {}?"))
    api.send(library.failing(), library.good("far", asks="你好，请查 {}"))
    response = browser.get(api.trace_page("bad") + "/compare")
    assert response.context["other"].external_id == "near"
    assert library.BAD_LINE in response.text
    assert "<del>" in response.text


def test_a_chart_of_zeros_gives_way_to_words(api, browser):
    api.send(library.good())
    for name, words in (("parsing", "All output parsed."), ("context", "No context was lost.")):
        assert words in browser.get(api.page(f"/dashboards/{name}")).text


def test_a_long_markers_name_keeps_its_version(api, browser):
    for hours, version in ((5, "v1"), (2, "v2")):
        labels = {"prompt_name": "售后客服" * 8, "prompt_version": version}
        api.send(library.failing(version, started_at=to_iso(now_ms() - hours * HOUR), **labels))
    (note,) = browser.get(api.page("/trends")).context["by_layer"]["layout"]["annotations"]
    assert note["text"] == "售后客服售后客…客服售后客服 v2"
