import json
import random
import re
import threading

import pytest

from accounts.models import Membership, Scope
from badcases.models import Job
from badcases.worker import work_on_jobs
from tests.server.conftest import Api
from tests.support import library, system_prompts
from tests.support.recount import assert_counters_equal_a_recount
from tests.support.transcripts import calls, conversation, says, user
from tracing.clock import HOUR, now_ms, to_iso
from tracing.models import Prompt, Trace

NAMES = "Ada Okafor,Bjorn,Mei-Ling Chou,Tomas de la Vega,Priya Nair,J. Smith".split(",")
CHINESE_NAMES = "王芳 李明轩 张伟 欧阳娜 陈静怡 刘洋".split()
PASSAGES = [
    "Reserved items are held for seven days.",
    "You must return audio books at the desk. Never use the drop box for them.",
    "The Harbour branch closes early on Fridays.",
    "儿童借书卡每次最多借五本，逾期不得续借。",
    "Fines are waived for members over 70.",
]


def english(rng, rule=""):
    history = [f'get_loan({{"loan_id": "L-{rng.randrange(10**5)}"}}) -> ok'] * rng.randrange(4)
    today = f"2031-{rng.randint(10, 12)}-{rng.randint(10, 28)}"
    return f"""You are the librarian of Riverside. Today is {today}.
You are talking to {rng.choice(NAMES)}, whose card is C-{rng.randrange(10**6):06}.
Rules:
- Never guess a due date.{rule}
- Renew a loan at most 2 times.
<context>
{" ".join(rng.sample(PASSAGES, rng.randint(0, 3)))}
</context>
{chr(10).join(history)}"""


def chinese(rng, rule=""):
    today = f"2031年{rng.randint(1, 12)}月{rng.randint(1, 28)}日，星期{rng.choice('一二三四五')}"
    return f"""你是滨江图书馆的助手。今天是{today}。
当前读者是{rng.choice(CHINESE_NAMES)}，借书证号 C{rng.randrange(10**8):08}。
规则：
1. 不要猜测到期日。{rule}
2. 每本书最多续借 2 次。
参考资料：
{chr(10).join(rng.sample(PASSAGES[::2] + PASSAGES[3:4], rng.randint(1, 3)))}"""


def run_with(prompt, n, **fields):
    messages = [{"role": "system", "content": prompt}], user("Hello"), says("Hello.")
    return conversation(*messages, tools=[], **{"id": str(n), "agent": "librarian"} | fields)


def versions(api):
    return [(each["name"], each["version_count"]) for each in api.get("prompts")["results"]]


@pytest.mark.parametrize(
    ("template", "renderings", "rule"),
    [(english, 10_000, "\n- Do not discuss fines."), (chinese, 1000, "不得透露其他读者的信息。")],
)
def test_renderings_of_a_template_are_one_version_and_an_added_rule_is_another(
    api, template, renderings, rule
):
    rng = random.Random(1)
    for start in range(0, renderings, 500):
        api.send(*(run_with(template(rng), start + n) for n in range(500)))
    assert versions(api) == [("librarian", 1)]
    api.send(*(run_with(template(rng, rule), f"new {n}") for n in range(30)))
    assert versions(api) == [("librarian", 2)]
    assert Trace.objects.filter(prompt_version="auto-1").count() == renderings
    assert Trace.objects.filter(prompt_version="auto-2").count() == 30


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("at most 2", "at most 3"),
        ("Never guess", "Always guess"),
        ("- Never guess a due date.", ""),
    ],
)
def test_an_edited_rule_is_another_version(api, old, new):
    rng = random.Random(2)
    api.send(run_with(english(rng), 1), run_with(english(rng).replace(old, new), 2))
    assert versions(api) == [("librarian", 2)]


@pytest.mark.parametrize("size", [150, 10])
@pytest.mark.parametrize("template", system_prompts.ENGLISH + system_prompts.CHINESE)
def test_prompts_as_teams_write_them_get_a_version_for_each_added_rule(api, template, size):
    rng = random.Random(size)
    rules = {"middle": "Prices include VAT.", "after": "Greet the customer by name."}
    rules["end"] = "Do not discuss rivals."
    if template in system_prompts.CHINESE:
        rules = {"middle": "价格均含税。", "after": "回答要简洁。", "end": "不得透露内部信息。"}
    for count, place in enumerate([None, *rules], 1):
        added = {place: rules[place]} if place else {}
        runs = [
            run_with(template(rng, **added), f"{count}.{n}") for n in range(40 if place else 150)
        ]
        for start in range(0, len(runs), size):
            api.send(*runs[start : start + size])
        assert versions(api) == [("librarian", count)], place


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_prompt_in_two_messages_is_one_text(api, role):
    for n, rule in enumerate(["Never guess.", "Never guess.", "Always guess."]):
        parts = [{"role": role, "content": text} for text in ("You are a librarian.", rule)]
        api.send(conversation(parts, user("Hello"), says("Hello."), id=str(n), agent="librarian"))
    assert versions(api) == [("librarian", 2)]


def test_a_new_key_in_a_json_format_is_another_version(api):
    for n, form in enumerate([{"answer": "…"}, {"answer": "…", "source": "…"}]):
        api.send(run_with(f"Reply like this:\n{json.dumps(form, indent=2)}\nBe kind.", n))
    assert versions(api) == [("librarian", 2)]


def test_unmarked_retrieved_text_is_learned_and_its_versions_are_folded_into_one(api):
    rng, words = (
        random.Random(3),
        "shelf river novel atlas desk winter poetry map late quiet".split(),
    )
    for n in range(40):
        found = " ".join(f"{' '.join(rng.sample(words, 8))}." for _ in range(rng.randint(1, 4)))
        api.send(run_with(f"You are a librarian.\n{found}\nNever guess a date.", n))
    api.wait_out_the_quiet()
    assert versions(api) == [("librarian", 1)]
    assert set(Trace.objects.values_list("prompt_version", flat=True)) == {"auto-1"}
    assert_counters_equal_a_recount()


def test_rule_after_rule_stays_version_after_version_and_is_called_a_pile(api, browser):
    prompt = "You are a librarian.\nBe kind."
    for n, topic in enumerate("fines politics staff rivals weather keys dates".split()):
        prompt += f"\nNever discuss {topic}."
        api.send(run_with(prompt, n))
        page = browser.get(api.page(f"/prompts/{Prompt.objects.get().pk}")).text
        assert ("pile of patches" in page) == (n >= 3)
    assert versions(api) == [("librarian", 7)]


def test_a_declared_name_and_version_win(api):
    declared = {"prompt_name": "desk", "prompt_version": "3"}
    api.send(run_with("Be kind.", 1, **declared), run_with("Never smile.", 2, **declared))
    assert versions(api) == [("desk", 1)]


def write(api, text, **fields):
    response = api.post("/api/v1/prompts", {"name": "librarian", "text": text} | fields)
    assert response.status_code == 201, response.content
    return response.json()


def label(api, pk, **body):
    return api.post(f"/api/v1/prompts/{pk}/labels", {"label": "production"} | body)


def test_a_label_moves_and_rolls_back_step_by_step(api):
    agent = Api("library", Scope.INGEST)
    for text in ("One.", "Two.", "Three."):
        made = write(api, text)
        label(api, made["id"], version=made["version"])
    for expected in ("Two.", "One."):
        label(api, made["id"], roll_back=True)
        assert agent.get("prompt", name="librarian")["text"] == expected
    assert "no earlier version" in label(api, made["id"], roll_back=True).json()["detail"]


def test_a_rendering_from_a_trace_is_never_served_to_other_users(api):
    api.send(run_with("You are talking to Ada.", 1))
    assert label(api, Prompt.objects.get().pk, version="auto-1").status_code == 400


def test_a_gated_label_needs_a_passing_run_of_that_text_or_an_audited_override(api, model, browser):
    set_id = api.set_of("gate", api.case_of(library.failing()))
    bad, good = write(api, library.PROMPT), write(api, library.FIXED_PROMPT)
    pk = good["id"]
    label(api, pk, required_set=set_id)
    assert label(api, pk, version=good["version"]).status_code == 400
    for text in (library.PROMPT, library.FIXED_PROMPT):
        api.run(set_id, prompt=text)
    assert label(api, pk, version=bad["version"]).status_code == 400
    assert label(api, pk, version=good["version"]).json()["labels"] == {
        "production": good["version"]
    }

    form = {
        "action": "move",
        "label": "production",
        "version": bad["version"],
        "override": "Outage",
    }
    url, member = api.page(f"/prompts/{pk}/labels"), api.signed_in(Membership.Role.MEMBER)
    assert member.post(url, form).status_code == 403
    page = browser.post(url, form, follow=True).text
    assert re.search(r"admin of library.*with no passing run.*Outage", page, re.DOTALL)


def at(hours_ago):
    return to_iso(now_ms() - hours_ago * HOUR)


def looping(trace_id, **fields):
    again = [calls("list_branches", {}, ["Central"], f"c{n}") for n in range(3)]
    return conversation(user("Branches?"), *again, says("Central."), id=trace_id, **fields)


def test_what_moved_names_what_came_and_went_but_not_an_outage(api, browser):
    runs = []
    for hour in range(40):
        common = {"agent": "librarian", "prompt_version": "v2" if hour < 20 else "v1"}
        common["started_at"] = at(hour + 1)
        for n in range(10):
            make = library.good if n > 1 else library.failing if hour < 20 else looping
            runs.append(make(f"{hour}.{n}", **common))
        runs += [library.timing_out(f"t{n}") | common for n in range(25 if hour == 30 else 0)]
    api.send(*runs, library.good("one", prompt_version="v3"))
    pk = Prompt.objects.get().pk
    moved = api.get(f"prompts/{pk}/comparison", old="v1", new="v2")["moved"]
    assert {each["kind"]: each["how"] for each in moved} == {
        "invalid_arguments": "came",
        "repeated_call": "went_away",
        "tool_error": "episode",
    }
    assert api.get(f"prompts/{pk}/comparison")["moved"] is None
    assert "Too little traffic to tell" in browser.get(api.page(f"/prompts/{pk}/compare")).text
    asked = re.findall(r'hx-get="([^"]*/effect[^"]*)"', browser.get(api.page()).text)
    effects = [browser.get(url.replace("&amp;", "&")).text for url in asked]
    assert effects == [
        "Too little traffic to tell.",
        "1 issue went away or fell. 1 issue came or grew.",
    ]
    page = browser.get(api.page(f"/prompts/{pk}/compare?old=v1&new=v2")).text
    links = re.findall(r'href="[^"]*/traces\?([^"]*)" data-traces="(\d+)"', page)
    assert len(links) > 10
    for query, count in links:
        exported = browser.get(api.page("/traces/export?as=jsonl&") + query.replace("&amp;", "&"))
        assert exported.getvalue().count(b"\n") == int(count), query


def test_the_diff_marks_chinese_by_characters_and_keeps_markup_as_text(api, browser):
    write(api, "<b>退款</b>前必须确认订单号。")
    pk = write(api, "<b>退款</b>前不必确认订单号。")["id"]
    page = browser.get(api.page(f"/prompts/{pk}/compare")).text
    assert "&lt;/b&gt;前<ins>不</ins>必确认" in page
    assert "必<del>须</del>确认" in page


def test_any_model_step_can_be_tried_with_another_prompt(api, browser, model):
    api.send(library.failing())
    steps = api.get("traces/bad")["steps"]
    index = [n for n, step in enumerate(steps) if step["type"] == "model"][2]
    url, form = f"{api.trace_page('bad')}/steps/{index}/try", {"tries": 3}
    form["endpoint"] = browser.get(url).context["form"].fields["endpoint"].queryset.get().pk
    for prompt, passed in ((library.PROMPT, 0), (library.FIXED_PROMPT, 3)):
        result = browser.post(url, form | {"prompt": prompt}).url
        work_on_jobs(threading.Event())
        original, tried = browser.get(result).text.split('id="tried"')
        assert f"{passed} of 3 passed" in tried
        assert tried.count('<details class="call" open>') == 1
        assert "Invalid arguments" in original
        assert ("Invalid arguments" in tried) == (not passed)
    assert api.get("status")["traces"] == 1
    assert api.get("runs")["results"] == []
    assert json.loads(Job.objects.last().candidate_data)["prompt"] == library.FIXED_PROMPT
