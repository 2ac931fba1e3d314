"""Words that are made far from a page: Chinese for a Chinese reader, and English in the API."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from badcases.models import Endpoint, Judgement
from badcases.review import upkeep
from tests.support import judge, library
from tests.support.transcripts import calls, conversation, says, user


@pytest.fixture
def reader(browser):
    browser.defaults["HTTP_ACCEPT_LANGUAGE"] = "zh-CN"
    return browser


def set_file(**case):
    whole = {"key": "k", "title": "t", "request": {"messages": user("Hi")}, "expectations": []}
    return json.dumps({"set_format": 1, "cases": [whole | case]}).encode()


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("/import-playbooks", b"---\ntitle: a", "a.md：文件头以 --- 开始"),
        ("/import-playbooks", b"---\ntitel: a\n---\nText", "a.md：含有未知字段 `titel`"),
        ("/import-playbooks", b"---\nlayer: top\n---\nText", "a.md：`layer` 只能是"),
        ("/import-playbooks", "文".encode() * 150_000, "a.md：一份处置手册最多 50,000 个字符"),
        ("/sets/import", set_file(), "直接拒答也能通过（位于 `$.cases[0]`）"),
        ("/sets/import", set_file(title=1), "应为 `str`，实为 `int`"),
        ("/tools/import", b'[{"name": "a"}, {"name": "a"}]', "第 2 个工具与前面的 a 重名"),
        ("/tools/import", json.dumps({"name": "a" * 999}).encode(), "一个项目最多 2,000 个工具"),
        ("/tools/import", '[{"name"："a"}]'.encode(), "第 1 行：JSON 在第 9 列有误：“：”是全角"),
        ("/sets/import", b'{"set_format": 1', "JSON 不完整"),
        ("/import-playbooks", b"---\nslug: a b\n---\nText", "应为匹配正则"),
        ("/import-playbooks", b"---\nissue: -1\n---\nText", "应为 &gt;= 0 的 `int`"),
        ("/tools/import", b'{name: "a"}', "第 2 列有误：键名要加双引号"),
        ("/tools/import", b'{"name": "a" "b": 1}', "缺少逗号"),
        ("/tools/import", b'{"name": "a\nb"}', "不能直接换行"),
        ("/tools/import", rb'{"name": "\d"}', "反斜杠要写两次"),
        ("/tools/import", b"[" * 500 + b"]" * 500, "嵌套超过了"),
    ],
    ids=range(17),
)
def test_what_is_wrong_with_a_file(api, reader, path, content, said):
    field = "files" if "playbooks" in path else "file"
    upload = {field: SimpleUploadedFile("a.md", content)}
    assert said in reader.post(api.page(path), upload, follow=True).text


def test_what_is_wrong_with_a_pattern(api, reader):
    page = reader.post(api.page("/data"), {"form": "masking", "patterns": "%s|a*"}).text
    assert "“%s|a*”会匹配空文本" in page


def test_why_a_case_failed_or_diverged(api, model, reader):
    pk = api.set_of("s", api.case_of(library.failing()))
    run = api.run(pk)
    page, reason = (
        reader.get(api.page(f"/runs/{run['id']}")).text,
        run["report"]["cases"][0]["reason"],
    )
    assert reason.startswith("Unmet expectation: This failure does not recur; ")
    assert ("未满足的预期：" in page, "不匹配正则" in page, "recur" in page) == (True, True, False)
    model.decide = lambda _: calls("get_loan", {"loan_id": "L-99999"})[0]
    run = api.run(api.set_of("good", api.case_of(library.good(asks="When is {} or L-99999 due?"))))
    assert run["report"]["cases"][0]["reason"].startswith("Diverged: ")
    assert "没有记录或桩能应答 get_loan" in reader.get(api.page(f"/runs/{run['id']}")).text


def test_what_stopped_a_job_or_an_attempt(api, model, reader):
    pk = api.set_of("s", api.case_of(library.good()))
    model.faults.append("refuse")
    run = api.run(pk)
    (refused,) = [a for a in api.get(f"runs/{run['id']}/attempts")["results"] if a["error"]]
    assert refused["error"].startswith("The endpoint answered 400: ")
    page = reader.get(api.page(f"/runs/{run['id']}/attempts"), {"case": refused["case"]}).text
    assert "端点返回了 400：" in page
    model.faults.extend(["bad_key"] * 3)
    run = api.run(pk)
    said = "Check the endpoint’s key. The endpoint answered 401: no: Bearer …"
    assert run["problem"] == run["report"]["problem"] == said
    assert "端点返回了 401：" in reader.get(api.page(f"/runs/{run['id']}")).text
    assert b"The endpoint answered 401" in api.client.get(f"/api/v1/runs/{run['id']}/junit").content


def test_why_the_judges_reply_was_thrown_out_and_since_when_its_rubric_is_used(api, model, reader):
    model.decide = lambda request: judge.reply(request, step=99)
    form = {"endpoint": Endpoint.objects.get().pk, "model": "big", "length": 9000}
    page = reader.post(
        api.page("/judge"), form | {"daily_calls": 9, "daily_sample": 1}, follow=True
    )
    assert "尚未使用" in page.text
    api.send(judge.run("a", judge.WRONG))
    upkeep.run_judges()
    page = reader.get(api.page("/judge")).text
    assert "回复已作废：facts 所指的步骤不存在。" in page
    assert "首次使用：<time" in page
    assert f">{Judgement.objects.get().rubric}<" not in page
    assert "</time> 的评判标准" in reader.get(api.page("/judge/calibration")).text


def test_what_the_agent_asked_for_again(api, reader):
    said = user("Write to me at kim@example.org about my loan."), says("What is your email?")
    api.send(conversation(*said, id="again"))
    issue = api.get("issues")["results"][0]["id"]
    assert "<code>邮箱</code>" in reader.get(api.page(f"/issues/{issue}")).text


def test_which_fields_were_changed(api, reader):
    pk = api.case_of(library.failing())
    api.patch(f"cases/{pk}", {"title": "Another", "severity": "low"})
    assert "标题、严重程度" in reader.get(api.page(f"/cases/{pk}/history")).text
