import pytest
import requests
from django.test import Client, override_settings
from django.utils import timezone

from accounts import throttle
from accounts.models import AuditEvent, Identity, Strike, User
from tests.support.provider import new_key, providing


@pytest.fixture(autouse=True)
def admin():
    return User.objects.create_superuser("admin", "admin@example.com", "right")


def sign_in(password, name="admin", address="192.0.2.1", browser=None, **headers):
    form = {"username": name, "password": password}
    response = (browser or Client()).post("/sign-in", form, REMOTE_ADDR=address, **headers)
    return response.status_code


def test_a_guesser_must_wait_and_no_one_else_must():
    assert [sign_in("wrong") for _ in range(70)] == [200] * 5 + [429] * 65
    assert {sign_in("right", name) for name in ("admin", " admin", "ａdmin")} == {429}
    assert sign_in("right", address="192.0.2.2") == 302
    User.objects.create_user("colleague", password="right")
    assert sign_in("right", "colleague") == 302
    Strike.objects.update(at=timezone.now() - throttle.WINDOW)
    assert sign_in("right") == 302


def test_signing_in_forgives_earlier_failures():
    for _ in range(3):
        assert [sign_in(each) for each in ["wrong"] * 4 + ["right"]] == [200] * 4 + [302]


@pytest.mark.parametrize("varied", ["name", "address"])
def test_spread_out_guesses_are_stopped_but_a_known_browser_gets_in(varied):
    known, others = Client(), Client()
    User.objects.create_user("colleague", password="right")
    sign_in("right", browser=known)
    sign_in("right", "colleague", browser=others)
    statuses = [sign_in("wrong", **{varied: f"198.51.100.{n}"}) for n in range(51)]
    assert statuses == [200] * 50 + [429]
    assert sign_in("right", browser=others) == 429
    assert sign_in("right", browser=known) == 302


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "203.0.113.9", "192.0.2.1"),
        (1, "203.0.113.9, 203.0.113.1", "203.0.113.1"),
        (2, "203.0.113.9, 203.0.113.1, 198.51.100.1", "203.0.113.1"),
        (2, "203.0.113.9", "192.0.2.1"),
        (1, "", "192.0.2.1"),
        (1, "2001:db8::1:2", "2001:db8::/64"),
        (1, "::ffff:203.0.113.1", "203.0.113.1"),
    ],
)
def test_only_a_proxy_is_believed_about_the_address(settings, proxies, forwarded, address):
    settings.PROXY_COUNT = proxies
    sign_in("right", HTTP_X_FORWARDED_FOR=forwarded)
    assert AuditEvent.objects.get().values["address"] == address


def test_sign_ins_are_audited_without_what_was_typed():
    for name in ("admin", "my-password", "a\0b", "x" * 5000, ""):
        assert sign_in("my-password", name) == 200
    sign_in("right")
    assert list(AuditEvent.objects.order_by("id").values_list("username", "action")) == [
        ("admin", "sign_in_failed"),
        *[("", "sign_in_failed")] * 4,
        ("admin", "signed_in"),
    ]
    assert "my-password" not in str([*AuditEvent.objects.values(), *Strike.objects.values()])


@pytest.fixture
def provider():
    with providing() as running, override_settings(**running.settings):
        yield running


def callback_for(browser, wanted=""):
    at_provider = browser.get("/oidc/sign-in", {"next": wanted}).url
    return requests.get(at_provider, allow_redirects=False, timeout=5).headers["Location"]


def test_single_sign_on_is_off_by_default(client):
    assert "single sign-on" not in client.get("/sign-in").text
    assert {client.get(f"/oidc/{each}").status_code for each in ("sign-in", "callback")} == {404}


def test_a_new_user_of_the_provider_is_no_local_user_and_has_no_project(api, provider, client):
    assert "No projects yet" in client.get(callback_for(client), follow=True).text
    user = Identity.objects.get().user
    assert user.username.startswith("admin~")
    assert (user.is_superuser, user.has_usable_password()) == (False, False)
    assert client.get(api.page()).status_code == 404

    provider.claims["preferred_username"] = "renamed"
    assert client.get(callback_for(client, "/join?token=1")).url == "/join?token=1"
    assert client.get(callback_for(client, "//elsewhere.example")).url == "/"
    assert User.objects.count() == 2
    provider.claims["sub"] = "2"
    client.get(callback_for(client))
    assert User.objects.count() == 3
    User.objects.update(is_active=False)
    assert "account_disabled" in client.get(callback_for(client)).text


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"aud": "another-app", "azp": "misstep"},
        {"nonce": "old"},
        {"exp": 1},
        {"sub": ""},
        "signed with another key",
    ],
    ids=str,
)
def test_a_wrong_token_signs_no_one_in(provider, client, claims):
    if isinstance(claims, dict):
        provider.claims |= claims
    else:
        provider.key = new_key()
    assert client.get(callback_for(client)).status_code == 400
    assert not Identity.objects.exists()
    assert AuditEvent.objects.get().action == "sign_in_failed"


def test_a_callback_works_once_and_only_in_the_browser_that_began(provider, client):
    callback = callback_for(client)
    assert "mismatching_state" in Client().get(callback).text
    assert [client.get(callback).status_code for _ in range(2)] == [302, 400]


def test_a_refusal_or_an_outage_of_the_provider_is_named(provider, client):
    with override_settings(OIDC_CLIENT_SECRET="wrong"):
        assert "invalid_client" in client.get(callback_for(client)).text
    assert "access_denied" in client.get("/oidc/callback?error=access_denied").text
    provider.shutdown()
    provider.server_close()
    page = client.get("/oidc/sign-in").text
    assert ("provider_unreachable" in page, "could not reach your provider" in page) == (True, True)
