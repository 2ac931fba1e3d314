import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench.otlp_load import key_values
from tracing.analysis.masking import MARK, Masker, may_hold_credentials

mask = Masker("key").mask
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2"


CREDENTIALS = [
    ("my key is {}.", f"sk-proj-{BODY}"),
    ("密钥{}请保管", f"sk-{BODY}"),
    ("token {} here", f"ghp_{BODY}{BODY}"),
    ("id={}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("Authorization: Bearer {}", BODY),
    ("Authorization: Basic {}", "dXNlcjpodW50ZXIy"),
    ("jwt {}", f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
    ("postgres://app:{}@db/shop", "p@ss-word"),
    ('{{"user": "a", "password": "{}"}}', "correct horse"),
    ("{{'apiKey': '{}'}}", "abc"),
    ("Authorization=Bearer%20{}", f"misstep_{BODY}"),
    ('{{"headers": {{"Authorization": "Token {}"}}}}', "abcd1234efgh"),
    ("Cookie: {}\nHost: a", "sid=abcd1234; theme=dark"),
    ('{{"password":\n  "{}"}}', "}abc"),
    ("**Password:**  {}", "hunter22"),
    ("密码为{}", "abc12345"),
    ("x-API-key: {}", "abcd1234efgh"),
    ('{{"APIKey":"{}"}}', "abcd"),
    ("password: {} and more", "S3cret(x)yz;9&9"),
    ("DB_PASSWORD={}\nDB_USER=app", "swordfish"),
    ("My password is {}, thanks", "hunter22!x"),
    ("我的密码是{}，帮我登录", "Abc12345"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow+/IBAAKC"),
]


@pytest.mark.parametrize(("text", "secret"), CREDENTIALS)
def test_the_quick_look_sees_a_credential_in_protobuf(text, secret):
    span = Span(attributes=key_values({"input": text.format(secret), "next": "x"}))
    assert may_hold_credentials(span.SerializeToString())


@pytest.mark.parametrize(("text", "secret"), CREDENTIALS)
@pytest.mark.parametrize("times_encoded", [0, 1, 2])
def test_credentials_are_masked_however_deep_in_json(text, secret, times_encoded):
    text = text.format(secret)
    for _ in range(times_encoded):
        text = json.dumps({"before": "a\n", "content": text})
    masked = mask(text)
    assert secret[-5:] not in masked
    for _ in range(times_encoded):
        masked = json.loads(masked)["content"]
    assert MARK.search(masked)


@pytest.mark.parametrize(
    "text",
    [
        "The password is required. Reset your password: follow the link.",
        "task-force-2026-quarterly-planning-notes and risk-assessment-2026-final-version",
        '{"password": {"type": "string"}, "max_tokens": 512, "next_page_token": "abc123456"}',
        '{"password": "", "user": "a"}',
        "The bearer of this Basic Economy ticket, see https://example.com:8080/a@b",
        "Basic Troubleshooting, Basic Economy/Premium, basic authentication/authorization",
        'OpenAI(api_key=api_key), password=os.environ["X"], print("password: " + name + " is bad")',
        "http://localhost:8080?email=a@b.com, export API_KEY=$MY_KEY2",
        '{"authorization": "approved", "prompt": "Enter your password:", "n": 1}',
        "The link to reset your password is https://id.example/reset/8841",
        "订单 202612010001，卡号尾号 4242",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert mask(text) == text


def test_a_masked_number_leaves_valid_json():
    assert MARK.fullmatch(json.loads(mask('{"password": 123456}'))["password"])


def test_a_value_is_masked_for_its_key():
    masked = mask(
        {"http.request.header.authorization": ["Token abc"], "api_key": "abc", "a": "abc"}
    )
    assert "abc" not in json.dumps([masked["http.request.header.authorization"], masked["api_key"]])
    assert masked["a"] == "abc"


def test_equal_secrets_stay_equal_and_marks_depend_on_the_key():
    first, second = f"sk-{BODY}", f"sk-{BODY}x"
    assert mask(first) == mask(f"use {first}")[4:] != mask(second)
    assert Masker("another").mask(first) != mask(first)


PIECES = ["password", '"', "\\", ":", "=", " ", "sk-", BODY, "密码", "Bearer ", "://", "@", "\n"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masking_never_breaks_json(text):
    assert json.loads(mask(json.dumps({"note": text, "n": 1})))["n"] == 1


def test_a_labelled_secret_is_also_masked_where_it_has_no_label():
    labelled, echoed = mask(["api_key=acme_7Qm2Xv9Ld4", "The key is acme_7Qm2Xv9Ld4."])
    assert echoed == f"The key is {labelled.partition('=')[2]}."
