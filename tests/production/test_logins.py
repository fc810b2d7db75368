import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth import get_user, get_user_model
from django.test import Client
from django.urls import include, path

from approvals.roles import grants_of
from ledger import clock
from runs.models import LoginAttempt
from runsconsole import urls

pytestmark = pytest.mark.django_db
KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def attempt(password, url="/login/", name="admin", **meta):
    return Client().post(url, {"username": name, "password": password}, **meta)


@pytest.fixture
def account():
    yield get_user_model().objects.create_user("admin", password="right", is_staff=True)
    clock.reset()


@pytest.mark.both_databases
@pytest.mark.parametrize("url", ["/login/", "/admin/login/"])
def test_five_wrong_passwords_close_both_forms_to_that_address_for_a_while(account, url):
    for _ in range(5):
        assert "Too many" not in attempt("wrong", url).text

    assert "Try again in 15 minutes" in attempt("right", "/login/").text
    assert "Too many" in attempt("right", "/admin/login/", HTTP_X_FORWARDED_FOR="192.0.2.1").text
    assert attempt("right", url, REMOTE_ADDR="192.0.2.9").status_code == 302
    clock.move(901)
    assert attempt("right", url).status_code == 302
    assert not LoginAttempt.objects.exists()


def test_behind_a_proxy_one_client_cannot_try_every_name(account, settings, monkeypatch):
    monkeypatch.setenv("RUNSCONSOLE_PRODUCTION", "1")
    settings.RUNSCONSOLE_LOGIN_ATTEMPTS = 1
    for n in range(10):
        attempt("wrong", name=f"name-{n}", HTTP_X_FORWARDED_FOR=f"192.0.2.{n}, 2001:db8::{n}")

    assert "Too many" in attempt("right", HTTP_X_FORWARDED_FOR="2001:db8::ff").text
    assert attempt("right", HTTP_X_FORWARDED_FOR="192.0.2.200").status_code == 302


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}
        names = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
        answers = {
            "/.well-known/openid-configuration": {"issuer": url} | {n: f"{url}/{n}" for n in names},
            "/jwks_uri": {"keys": [key]},
            "/userinfo_endpoint": {"sub": "7", "preferred_username": "operator"},
        }
        self.reply(200, answers[self.path])

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        good = (proof.decode().rstrip("="), form["client_secret"]) == (self.server.challenge, "shh")
        self.reply(200 if good else 400, {"id_token": self.server.token, "access_token": "a"})

    def reply(self, status, body):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def sign_on(settings, monkeypatch):
    """Goes through a login at a provider on loopback, whose token has these claims."""

    def sign_on(key=KEY, **claims):
        client = Client()
        assert "/oidc/start/" in client.get("/login/").text
        asked = dict(parse_qsl(urlsplit(client.get("/oidc/start/?next=/runs/").url).query))
        usual = {"iss": server.url, "aud": "console", "sub": "7", "exp": time.time() + 600}
        claims = usual | {"nonce": asked["nonce"], "roles": ["operator"]} | claims
        server.token = jwt.encode(claims, key, "RS256", {"kid": "1"})
        server.challenge = asked["code_challenge"]
        page = client.get("/oidc/callback/", {"code": "c", "state": asked["state"]}, follow=True)
        return get_user(page.wsgi_request), page

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        settings.RUNSCONSOLE_OIDC_ISSUER = server.url = f"http://127.0.0.1:{server.server_port}"
        settings.RUNSCONSOLE_OIDC_CLIENT_ID = "console"
        settings.RUNSCONSOLE_OIDC_CLIENT_SECRET = "shh"
        ours = "runsconsole.logins.oidc"
        settings.AUTHENTICATION_BACKENDS = [
            *settings.AUTHENTICATION_BACKENDS,
            f"{ours}.ProviderBackend",
        ]
        settings.ROOT_URLCONF = (path("oidc/", include(ours)), *urls.urlpatterns)
        yield sign_on
        server.shutdown()


def test_roles_follow_the_providers_claim_at_each_login(sign_on, settings):
    user, page = sign_on(roles=["admin", "reviewer:pay", "reviewer:", "cook"])
    assert (user.username, user.is_staff, page.request["PATH_INFO"]) == ("operator", True, "/runs/")
    assert grants_of(user) == {("admin", ""), ("reviewer", "pay")}

    settings.RUNSCONSOLE_OIDC_ROLES_CLAIM, settings.RUNSCONSOLE_OIDC_ROLE_PREFIX = "realm.in", "rc-"
    same, _ = sign_on(realm={"in": ["rc-viewer", "admin"]}, preferred_username="renamed")
    assert (same, same.is_staff, grants_of(same)) == (user, False, {("viewer", "")})

    nobody, page = sign_on()
    assert (nobody.is_anonymous, "no role" in page.text, grants_of(user)) == (True, True, set())


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"aud": "another"}, "not made for this console"),
        ({"iss": "another"}, "not made for this console"),
        ({"exp": 1}, "not valid"),
        ({"nonce": "another"}, "not valid"),
        ({"key": OTHER_KEY}, "not valid"),
        ({"preferred_username": "Admin"}, "exists already"),
    ],
)
def test_a_token_that_does_not_fit_logs_nobody_in(sign_on, account, fault, told):
    user, page = sign_on(**fault)

    assert (user.is_anonymous, told in page.text) == (True, True)
    assert get_user_model().objects.count() == 1
