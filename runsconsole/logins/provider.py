"""Asks the OpenID Connect provider who a person is, and checks its answer."""

from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import jwt
import requests

from ledger.common.settings import conf
from ledger.errors import Refused

TIMEOUT = 10
CLOCK_LEEWAY = 60
_BASIC, _POST = "client_secret_basic", "client_secret_post"


class GrantEnded(requests.RequestException):
    """The provider no longer takes this code or token."""


@dataclass(frozen=True)
class Answer:
    claims: dict[str, Any]
    tokens: dict[str, str]
    """What it takes to ask again."""
    has_id_token: bool


def document() -> dict[str, Any]:
    return _discover(conf.oidc_issuer)


def scopes() -> str:
    """Some providers give a refresh token, or a lasting one, only for `offline_access`."""
    offline = "offline_access" in document().get("scopes_supported", ())
    usual = "openid email profile offline_access" if offline else "openid email profile"
    return str(conf.oidc_scopes or usual)


def redeem(code: str, *, redirect_uri: str, code_verifier: str, nonce: str) -> Answer:
    tokens = _get_tokens(
        grant_type="authorization_code",
        code=code,
        redirect_uri=redirect_uri,
        code_verifier=code_verifier,
    )
    claims = _id_claims(tokens.get("id_token", ""))
    if claims.get("nonce") != nonce:
        raise jwt.InvalidTokenError("The token answers another login.")
    return _answer(tokens, claims)


def refresh(tokens: dict[str, str]) -> dict[str, str]:
    """New tokens, if the provider gave the means. It may void the old ones."""
    if "refresh_token" not in tokens:
        return tokens
    return tokens | _get_tokens(grant_type="refresh_token", refresh_token=tokens["refresh_token"])


def ask_about(subject: str, tokens: dict[str, str]) -> Answer:
    known = {"iss": conf.oidc_issuer, "sub": subject}
    claims = _id_claims(tokens["id_token"]) if "id_token" in tokens else known
    if claims["sub"] != subject:
        raise Refused("The provider's token is about somebody else.")
    return _answer(tokens, claims)


def lasting(tokens: dict[str, str]) -> dict[str, str]:
    """The tokens to keep: not the ID token, whose claims hold only when it is made."""
    return {name: token for name, token in tokens.items() if name != "id_token"}


def _answer(tokens: dict[str, str], claims: dict[str, Any]) -> Answer:
    more = _user_info(tokens.get("access_token", ""))
    same_person = more.get("sub") == claims["sub"]
    return Answer(more | claims if same_person else claims, lasting(tokens), "id_token" in tokens)


def _get_tokens(**form: str) -> dict[str, str]:
    """Discovery says how a client may prove itself, and not which way ours was registered for."""
    offered = document().get("token_endpoint_auth_methods_supported", ())
    for method in (_POST, _BASIC) if _POST in offered else (_BASIC, _POST):
        reply = _post_as_client(form, method)
        if reply.status_code != HTTPStatus.UNAUTHORIZED and _error(reply) != "invalid_client":
            break
    if not reply.ok:
        kind = GrantEnded if _error(reply) == "invalid_grant" else requests.HTTPError
        raise kind(f"Its token endpoint answered {reply.status_code} {_error(reply)}")
    names = ("id_token", "access_token", "refresh_token")
    return {name: token for name, token in reply.json().items() if name in names and token}


def _post_as_client(form: dict[str, str], method: str) -> requests.Response:
    name, secret = conf.oidc_client_id, conf.oidc_client_secret
    basic = method == _BASIC
    return requests.post(
        document()["token_endpoint"],
        data=form if basic else form | {"client_id": name, "client_secret": secret},
        auth=(quote(name, safe=""), quote(secret, safe="")) if basic else None,  # RFC 6749, 2.3.1
        timeout=TIMEOUT,
    )


def _error(reply: requests.Response) -> str:
    try:
        return str(reply.json()["error"])[:100]
    except (ValueError, LookupError, TypeError):
        return ""


def _user_info(access_token: str) -> dict[str, Any]:
    if not (url := document().get("userinfo_endpoint")):
        return {}
    reply = requests.get(url, headers={"Authorization": f"Bearer {access_token}"}, timeout=TIMEOUT)
    if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise GrantEnded(f"Its userinfo endpoint answered {reply.status_code}")
    reply.raise_for_status()
    signed = reply.headers.get("Content-Type", "").lower().startswith("application/jwt")
    return _verified(reply.text) if signed else dict(reply.json())


def _id_claims(token: str) -> dict[str, Any]:
    claims, client = _verified(token), conf.oidc_client_id
    if (
        claims.get("iss") != conf.oidc_issuer
        or claims.get("aud") not in (client, [client])
        or not (claims.get("sub") and claims.get("exp"))
    ):
        raise Refused("The provider's token was not made for this console.")
    return claims


def _verified(token: str) -> dict[str, Any]:
    """A token and a key need not carry a `kid`, so every key that could be meant is tried."""
    named = jwt.get_unverified_header(token).get("kid")
    for key in jwt.PyJWKSet.from_dict(_get(document()["jwks_uri"])).keys:
        fits = key.algorithm_name == "RS256" and key.public_key_use in (None, "sig")
        if fits and (named is None or key.key_id in (None, named)):
            try:
                return jwt.decode(
                    token, key.key, ["RS256"], {"verify_aud": False}, leeway=CLOCK_LEEWAY
                )
            except jwt.InvalidSignatureError:
                continue
    raise jwt.InvalidSignatureError("None of the provider's keys signed the token.")


@cache
def _discover(issuer: str) -> dict[str, Any]:
    found = _get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if found.get("issuer") != issuer:
        raise Refused("The provider calls itself by another name than RUNSCONSOLE_OIDC_ISSUER.")
    return found


def _get(url: str) -> dict[str, Any]:
    reply = requests.get(url, timeout=TIMEOUT)
    reply.raise_for_status()
    return dict(reply.json())
