import pytest

from tests.support import otlp
from tests.support.transcripts import says, user
from tracing.analysis.evidence import values
from tracing.analysis.evidence.sources import Sources, Texts, is_computed
from tracing.analysis.evidence.values import leaves, values_in


def holds(given, said):
    [value] = values_in(said)
    return Sources(otlp.read(otlp.model(1, user(given), says(said)))).holds(value, 1)


def test_each_type_is_found_once():
    found = values_in("H-20931 costs $4.50 on 2026-03-05 at 14:30; ask desk@branch.example.")
    assert {(value.type, value.text) for value in found} == {
        ("id", "H-20931"),
        ("amount", "$4.50"),
        ("date", "2026-03-05"),
        ("time", "14:30"),
        ("address", "desk@branch.example"),
    }


@pytest.mark.parametrize(
    "text", ["in 2026", "1080p", "ISO-8601", "pages 1200-1350", "room B12", "快一点"]
)
def test_ordinary_numbers_are_no_values(text):
    assert values_in(text) == []


@pytest.mark.parametrize(
    ("kind", "number", "spellings"),
    [
        ("amount", 12_000, ["$12,000", "USD 12000.00", "12000 euros", "$12k", "1.2万元", "¥1.2万"]),
        ("amount", 150_000_000, ["1.5亿元", "$150 million"]),
        ("date", 65, ["2026-03-05", "2026/3/5", "March 5", "5th of March", "3月5日"]),
        ("time", 150, ["14:30", "2:30 pm", "2.30pm", "2点半", "14点30分"]),
    ],
)
def test_spellings_give_one_number(kind, number, spellings):
    for text in spellings:
        assert [(value.type, value.number) for value in values_in(text)] == [(kind, number)], text


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("十五", 15),
        ("两百", 200),
        ("三百五", 350),
        ("三百零五", 305),
        ("一千零二十", 1020),
        ("一万二", 12_000),
        ("十二万三千", 123_000),
        ("1.2万", 12_000),
    ],
)
def test_chinese_numerals(text, number):
    assert values.number_of(values.QUANTITY.fullmatch(text)) == number


def test_leaves_keep_the_name_of_their_field():
    assert list(leaves({"a": [1, {"b": "x"}], "c": None})) == [("a", 1), ("b", "x")]


@pytest.mark.parametrize(
    ("given", "grounded", "made_up"),
    [
        ("hold h 20931", "H-20931", "H-20932"),
        ("编号２０９３１", "H-20931", "H-30931"),
        (
            "see branch.example/hours",
            "https://www.branch.example/hours/",
            "https://branch.example/fees",
        ),
        ("预算1.2万", "12,000元", "17,300元"),
        ("押金三百五", "350元", "305元"),
        ("It is 1999 cents", "$19.99", "$23.47"),
        ("三月五号", "March 5", "March 19"),
        ("From 2026-03-05 for 10 days", "March 15", "March 18"),
        ("下午两点半", "14:30", "14:45"),
        ("At 14:30, for 45 minutes", "3:15 pm", "3:20 pm"),
    ],
)
def test_a_value_is_traced_across_spellings(given, grounded, made_up):
    assert holds(given, grounded)
    assert not holds(given, made_up)


@pytest.mark.parametrize(
    ("amount", "known"),
    [
        pytest.param(84, {83.7}, id="rounded"),
        pytest.param(100.8, {83.7, 17.1}, id="sum"),
        pytest.param(66.6, {83.7, 17.1}, id="difference"),
        pytest.param(251.1, {83.7}, id="multiple"),
        pytest.param(27.9, {83.7}, id="share"),
        pytest.param(204, {240, 15}, id="discount"),
        pytest.param(1480.11, {1103.3, 251.7, 83.7, 41.41}, id="long sum"),
    ],
)
def test_arithmetic_must_come_out_right(amount, known):
    assert is_computed(amount, known)
    assert not is_computed(amount + 1.37, known)


def test_only_earlier_text_is_a_source():
    texts = Texts([(0, "Hello"), (4, "H-20931")])
    assert [texts.has("H-20931", before) for before in (5, 4, 5)] == [True, False, True]
