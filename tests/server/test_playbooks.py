import ast
import html
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from msgspec.structs import replace

from badcases.models import PlaybookEdit
from badcases.playbooks.document import read_playbook, steps_of
from badcases.playbooks.library import read_file
from badcases.playbooks.shipped import shipped
from dashboards.playbook_view import Links
from tests.server.conftest import Api
from tests.support import library
from tests.support.transcripts import LOAN_ID, calls, conversation, says, tool, user
from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.limits import BadInputError
from tracing.clock import HOUR, now_ms, to_iso

GENERAL = ["go-live", "changing-a-tool", "changing-a-prompt", "weekly-review", "real-fix"]
OWN = "---\ntitle: 借阅接口\ntool: get_loan\nsymptoms:\n  - 429\n  - 书海迷航\n---\n"
OWN += "- [ ] 先问{{agent}}的值班同事\n"


@pytest.fixture
def issue(api):
    api.send(library.failing())
    return api.page(f"/issues/{api.get('issues')['results'][0]['id']}")


def playbook_on(browser, url, **options):
    return re.search(r'id="playbook".*?</section>', browser.get(url, **options).text, re.DOTALL)[0]


def upload(api, browser, content, name="loans.md"):
    files = {"files": SimpleUploadedFile(name, content)}
    return browser.post(api.page("/import-playbooks"), files, follow=True).text


def test_every_kind_has_a_whole_playbook_in_both_languages(api, browser):
    assert set(shipped()) == {
        (slug, each) for slug in [*CATALOGUE, *GENERAL] for each in ("en", "zh")
    }
    urls = set()
    for (slug, _), playbook in shipped().items():
        assert len(steps_of(playbook.body)) == len(steps_of(shipped()[slug, "en"].body)) > 3
        if slug in CATALOGUE:
            assert (playbook.kind, playbook.body.count("## "), "```" in playbook.body) == (
                slug,
                6,
                True,
            )
        for language, code in re.findall(r"```(python|json)\n(.*?)```", playbook.body, re.DOTALL):
            ast.parse(code) if language == "python" else json.loads(code)
        urls |= {
            Links(api.project.pk, playbook)[n]
            for n in re.findall(r"\(misstep:(.*?)\)", playbook.body)
        }
    assert api.page() not in urls  # where an unknown link leads
    assert {browser.get(url).status_code for url in urls} == {200}


def test_an_issues_playbook_is_filled_in_and_its_values_stay_text(api, browser):
    name = "<b>[x](javascript:1)"
    run = user("When?"), calls(name, {"loan_id": "x"}, {"error": "invalid"}), says("Sorry.")
    api.send(conversation(*run, tools=[tool(name, loan_id=LOAN_ID)]))
    url = api.page(f"/issues/{api.get('issues')['results'][0]['id']}")
    shown = playbook_on(browser, url)
    assert (
        f"<code>loan_id</code> with the rule in the schema of <code>{html.escape(name)}</code>"
        in shown
    )
    assert re.search(r'href="/p/\d+/traces/\d+\?finding=0">an example', shown)
    assert "参数不合法" in playbook_on(browser, url, headers={"Accept-Language": "zh-CN,zh"})


def test_a_tick_says_who_shows_in_both_languages_and_starts_over_on_a_regression(
    api, browser, issue
):
    key = re.search(r'name="done" value="(\w+)"', playbook_on(browser, issue))[1]
    for _ in range(2):
        browser.post(
            f"{issue}/ticks", {"playbook": "invalid_arguments", "language": "en", "done": key}
        )
    assert re.search(
        r"1 of \d+ done.*admin of library", playbook_on(browser, f"{issue}?lang=zh"), re.DOTALL
    )
    assert browser.get(issue).text.count("Did a step of the playbook") == 1
    api.patch(issue.split("/", 3)[3], {"status": "resolved"})
    api.send(library.failing("again", "L-10009"))
    assert ">0 of " in playbook_on(browser, issue)


def test_an_edit_has_a_history_outlives_an_upgrade_and_is_the_projects_own(
    api, browser, issue, monkeypatch
):
    url, form = (
        api.page("/playbooks/invalid_arguments"),
        {"title": "Ours", "kind": "invalid_arguments"},
    )
    browser.post(f"{url}/edit", form | {"body": "- [ ] Ring the desk.", "base": 0})
    assert (
        "changed this playbook meanwhile"
        in browser.post(f"{url}/edit", form | {"body": "Late", "base": 0}).text
    )
    first = PlaybookEdit.objects.get().pk
    browser.post(f"{url}/edit", form | {"body": "- [ ] Ring the branch.", "base": first})
    key = "invalid_arguments", "en"
    monkeypatch.setitem(shipped(), key, replace(shipped()[key], body="Upgraded."))
    assert "Ring the branch" in playbook_on(browser, issue, headers={"Accept-Language": "zh"})
    page = browser.get(url).text
    assert "has changed since your edit" in page
    assert "<ins>branch</ins>" in page
    assert "Upgraded" in Api("other").get("playbooks/invalid_arguments")["markdown"]
    for edit, expected in ((first, "Ring the desk"), (0, "Upgraded")):
        browser.post(f"{url}/restore?lang=en", {"edit": edit})
        assert expected in playbook_on(browser, issue)


def test_a_preview_runs_no_markup_and_loads_nothing(api, browser):
    body = "<script>1</script> ![x](https://example.com/x.png) [y](javascript:alert(1))"
    shown = browser.post(
        api.page("/new-playbook"), {"body": body}, headers={"HX-Request": "true"}
    ).text
    assert not re.search(r'<script|<img|href="javascript', shown)
    assert "&lt;script&gt;" in shown


@pytest.mark.parametrize("content", [OWN.encode(), OWN.replace("\n", "\r\n").encode("utf-8-sig")])
def test_an_imported_playbook_is_attached_asked_for_and_exported_again(
    api, browser, issue, content
):
    assert "Playbooks imported: 1." in upload(api, browser, content)
    assert "先问 <code>librarian</code>" in playbook_on(browser, issue)
    assert api.get("ask", q="又是书海迷航")["playbooks"][0]["slug"] == "loans"
    with zipfile.ZipFile(io.BytesIO(browser.get(api.page("/export-playbooks")).content)) as packed:
        for name in packed.namelist():
            upload(api, browser, packed.read(name), "any.md")
    assert PlaybookEdit.objects.count() == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OWN.encode("gbk"), "save it as UTF-8"),
        (b"---\ntitle: [\n---\nx", "not YAML"),
        (b"---\ntitle: x\n", "does not end"),
        (b"---\ntols: x\n---\nx", "unknown field"),
        (b"---\nlayer: prompt\n---\nx", "must be one of"),
        (b"", "no text"),
        (b"PK\x03\x04\xff", "unpack it"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(api, browser, content, cause):
    assert cause in upload(api, browser, content)
    assert not PlaybookEdit.objects.exists()


def test_a_closed_case_offers_its_lesson_and_shows_beside_its_issue(api, browser, issue):
    case = api.post("/api/v1/cases", {"trace": "bad"}).json()["id"]
    url, skip = api.page(f"/cases/{case}"), {"reason": "Seen by eye"}
    api.post(
        f"/api/v1/cases/{case}/steps",
        skip | {"to": "passed", "fix_type": "code", "fix": "Add the prefix in code"},
    )
    assert 'id="lesson"' not in browser.get(url).text
    api.post(f"/api/v1/cases/{case}/steps", skip | {"to": "closed"})
    assert "get_loan: Add the prefix in code</textarea>" in browser.get(url).text
    browser.post(f"{url}/lesson", {"lesson": "Never shorten ids."})
    assert 'id="lesson"' not in browser.get(url).text
    assert f'Never shorten ids. (<a href="{url}">' in playbook_on(browser, issue)
    assert re.search(r'id="similar".*Add the prefix in code', browser.get(issue).text, re.DOTALL)


def test_readiness_is_scored_for_each_agent_from_its_traces(api, browser):
    def met(agent):
        checks = browser.get(api.page("/readiness"), {"agent": agent}).context["checks"]
        assert len(checks) == len(steps_of(shipped()["go-live", "en"].body))
        return "".join({True: "+", False: "-", None: "?"}[each.is_met] for each in checks)

    api.send(
        *(library.good(str(n)) for n in range(100)), library.failing(agent="new", prompt_version="")
    )
    assert (met("librarian"), met("new")) == ("++++-+++++--", "---?-+-???--")
    tools = {each["name"]: each["id"] for each in api.get("tools")["results"]}
    api.patch(f"tools/{tools['cancel_hold']}", {"risk": "high"})
    assert met("librarian") == "++++++++++--"


def test_the_right_playbook_is_in_the_top_three_for_nine_questions_in_ten(api):
    lines = (
        (Path(__file__).parent.parent / "fixtures/questions.jsonl").read_text("utf-8").splitlines()
    )
    found = [
        each["playbook"] in [p["slug"] for p in api.get("ask", q=each["q"])["playbooks"][:3]]
        for each in map(json.loads, lines)
    ]
    assert sum(found) >= 0.9 * len(found) == 54


def invents(trace_id, thing, name):
    run = (
        user(f"What is my {thing} number?"),
        calls(name, {}, []),
        says(f"Your {thing} number is XY-4829175."),
    )
    return conversation(*run, id=trace_id, tools=[tool(name)])


def test_ask_finds_a_tools_figures_and_changes_and_the_issue_with_those_words(api):
    earlier = to_iso(now_ms() - 30 * HOUR)
    api.send(
        library.good("then", started_at=to_iso(now_ms() - 50 * HOUR)),
        library.good(started_at=earlier),
    )
    api.send(library.timing_out(), library.good("now"))
    api.send(
        invents("a", "invoice", "find_bills"),
        *(invents(f"b{n}", f"shelf {n}", "find_place") for n in range(3)),
    )
    case = api.post("/api/v1/cases", {"trace": "slow"}).json()["id"]
    api.post("/api/v1/tools", [tool("get_loan")])

    answer = api.get("ask", q="get_loan最近报错变多了，怎么查")
    assert [(t["name"], t["success"], t["success_before"]) for t in answer["tools"]] == [
        ("get_loan", 0.5, 1)
    ]
    assert [each["kind"] for each in answer["issues"]] == ["tool_error"]
    assert (answer["playbooks"][0]["kind"], answer["playbooks"][0]["language"]) == (
        "tool_error",
        "zh",
    )
    assert [each["id"] for each in answer["cases"]] == [case]
    assert answer["changes"][0]["details"] == ["loan_id is gone"]

    answer = api.get("ask", q="it keeps making up invoice numbers")
    assert answer["issues"][0]["tool"] == "find_bills"
    assert "fabricated_result" in [each["kind"] for each in answer["playbooks"][:3]]
    assert api.get("ask", q=f"#{answer['issues'][1]['id']}")["issues"][0]["tool"] == "find_place"


@pytest.mark.parametrize("question", ["", "\x00", "'\" OR * %s \\", "#" + "9" * 40, "长" * 5000])
def test_any_question_gets_an_answer(api, browser, issue, question):
    assert api.client.get("/api/v1/ask", {"q": question}).status_code == (
        400 if "\x00" in question else 200
    )
    assert browser.get(api.page("/ask"), {"q": question}).status_code == 200


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("a.md", "---\nsymptoms: [物流查不到]\n---\nRing the carrier.", ("a", "en")),
        ("a.md", "先看[示例](misstep:example)\n```\nfor a in b: print(a, b, c)\n```", ("a", "zh")),
        ("v1.2 notes.md", "Text", ("v1-2-notes", "en")),
        ("a.zh.md", "Text", ("a", "zh")),
    ],
)
def test_a_files_slug_and_language(name, text, key):
    found = read_file(name, io.BytesIO(text.encode()))
    assert (found.slug, found.language) == key


def test_a_file_copied_from_a_web_page_keeps_its_keys_and_steps():
    text = "---\ntool: get_loan\nsymptoms:\n  - no loan\n---\n- [ ] Ring the desk."
    found = read_file("a.md", io.BytesIO(text.replace(" ", "\xa0").encode()))
    assert (found.tool, found.symptoms) == ("get_loan", ("no loan",))
    assert found.first_step({}) == "Ring the desk."


def test_a_deleted_playbook_is_restored_and_an_unknown_edit_deletes_nothing(api, browser, issue):
    upload(api, browser, OWN.encode())
    url, edit = api.page("/playbooks/loans/restore?lang=zh"), PlaybookEdit.objects.get().pk
    assert browser.post(url, {"edit": edit + 1}).status_code == 404
    assert "先问" in playbook_on(browser, issue)
    assert re.search(f'id="deleted".*value="{edit}"', browser.post(url, follow=True).text)
    browser.post(url, {"edit": edit})
    assert "先问" in playbook_on(browser, issue)


def test_the_api_fills_in_nothing_inside_code(api, browser, issue):
    upload(api, browser, b"---\ntool: get_loan\n---\n{{tool}} `{{tool}}`\n```\n{{tool}}\n```")
    assert (
        api.get(f"{issue.split('/', 3)[3]}/playbook")["markdown"]
        == "get_loan `{{tool}}`\n```\n{{tool}}\n```"
    )


def test_stray_words_are_a_guess_and_lead_to_no_issue(api, browser, issue):
    for question in ("今天天气真好", "我想吃火锅", "I like green tea in the morning", "asdf"):
        answer = api.get("ask", q=question)
        assert (answer["is_guess"], answer["issues"]) == (True, []), question
        assert 'id="guess"' in browser.get(api.page("/ask"), {"q": question}).text
    for question in ("loop", "超时", "429", "get_loan", "it keeps making up invoice numbers"):
        assert not api.get("ask", q=question)["is_guess"], question
    answer = api.get("ask", q="we're getting rate limited by the provider")
    assert answer["playbooks"][0]["slug"] == "model_error"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_question_that_is_only_a_name_is_answered_in_the_readers_language(api, browser, language):
    api.send(library.failing())
    browser.cookies["misstep_playbooks"] = language
    for question in ("get_loan", f"#{api.get('issues')['results'][0]['id']}"):
        found = browser.get(api.page("/ask"), {"q": question}).context["playbooks"]
        assert {playbook.language for playbook, _step in found} == {language}


def test_a_latin_name_stands_apart_from_the_chinese_around_it():
    playbook, text = shipped()["tool_error", "zh"], "对照{{tool}}的{{field}}，问{{agent}}。"
    fillings = {"tool": "get_order", "agent": "客服"}
    assert playbook.filled(text, fillings) == "对照 get_order 的该字段，问客服。"


def test_a_share_that_misses_its_limit_is_not_rounded_up_to_it(api, browser):
    api.send(*(library.good(str(n)) for n in range(41)), library.failing())
    check = browser.get(api.page("/readiness"), {"agent": "librarian"}).context["checks"][2]
    assert (check.is_met, check.figure.text[:3]) == (False, "97.")


def test_front_matter_as_people_type_it():
    typed = read_playbook("---\ntitle：退款\nissue:\xa0#12\n---\n先查订单。", "refunds", "zh")
    assert (typed.title, typed.issue) == ("退款", 12)
    with pytest.raises(BadInputError, match="line 3"):
        read_playbook("---\ntitle: a\nkind: b: c\n---\nx", "refunds", "en")
