import re

import pytest
from django.utils import translation

from dashboards.templatetags.display import ago
from tests.support import catalogue, library
from tracing.clock import DAY, HOUR, now_ms

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
PLACEHOLDER = re.compile(r"%\(\w+\)[sd]|%\.\df|%[sd%]|</?\w+>")


def test_every_string_is_translated_with_its_placeholders_and_compiled():
    stored = catalogue.stored()
    assert {(m.id, m.context) for m in stored if m.id} == set(catalogue.marked_strings())
    for message in filter(lambda each: each.id, stored):
        english, chinese = (
            each if isinstance(each, str) else each[-1] for each in (message.id, message.string)
        )
        assert chinese, english
        assert set(PLACEHOLDER.findall(chinese)) == set(PLACEHOLDER.findall(english)), english
    assert catalogue.COMPILED.read_bytes() == catalogue.compiled(stored)


@pytest.mark.parametrize("language", ["zh-CN", "zh", "zh-TW", "fr,zh;q=0.5"])
def test_pages_findings_and_playbooks_follow_the_browser(api, browser, language):
    api.send(library.failing())
    pk = api.get("issues")["results"][0]["id"]
    page = browser.read(api.page(f"/issues/{pk}"), headers={"Accept-Language": language})
    for text in ('lang="zh-hans"', "不合法", "不匹配正则", "立即止损"):
        assert text in page
    assert "does not match" in api.get("traces/bad")["root_cause"]["evidence"]


def test_a_users_own_choice_wins_over_the_browser(api, browser):
    api.send(library.failing(started_at="2026-03-01T12:00:00Z"))
    browser.cookies["misstep_zone"] = "Europe/Paris"

    def shown(**chosen):
        assert browser.post("/preferences", chosen).status_code == 302
        page = browser.get(api.trace_page("bad"), headers=CHINESE).text
        return "根因" in page, re.search(r"2026-03-01 (\d\d):00", page)[1]

    assert shown(language="en", time_zone="Asia/Shanghai") == (False, "20")
    assert shown() == (True, "13")
    assert browser.post("/preferences", {"time_zone": "Moon/Base"}).status_code == 200


@pytest.mark.parametrize(
    ("age", "english", "chinese"),
    [(HOUR, "1 hour ago", "1 小时前"), (2 * DAY, "2 days ago", "2 天前"), (0, "just now", "刚刚")],
)
def test_ages_read_naturally(age, english, chinese):
    for language, text in (("en", english), ("zh-hans", chinese)):
        with translation.override(language):
            assert f">{text}<" in ago(now_ms() - age)


@pytest.mark.parametrize(("headers", "wanted"), [({}, "zh"), (CHINESE, "en"), (CHINESE, "zh")])
def test_a_playbook_is_edited_in_the_language_that_is_shown(api, browser, headers, wanted):
    page = browser.get(api.page(f"/playbooks/tool_error?lang={wanted}"), headers=headers).text
    assert f'/edit?lang={wanted}"' in page
    assert f'lang="{wanted}" data-language aria-current' in page


def test_forms_suit_a_chinese_reader(api, browser):
    page = browser.get(api.page("/alerts/channels/new?type=feishu"), headers=CHINESE).text
    assert '<option value="zh" selected>' in page
    short = {"new_password1": "xq7", "new_password2": "xq7"}
    assert "至少需要 8 个字符" in browser.post("/password", short, headers=CHINESE).text
