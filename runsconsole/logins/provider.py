"""The OpenID Connect provider's addresses, in the form that mozilla-django-oidc asks for."""

from functools import cache
from typing import Any

import requests

from ledger import conf
from ledger.errors import Refused

TIMEOUT = 10
_ENDPOINTS = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}


def setting(name: str, *default: Any) -> Any:
    if name in _ENDPOINTS:
        return _discover(conf.setting("OIDC_ISSUER")).get(_ENDPOINTS[name])
    ours = {
        "OIDC_RP_CLIENT_ID": conf.setting("OIDC_CLIENT_ID"),
        "OIDC_RP_CLIENT_SECRET": conf.setting("OIDC_CLIENT_SECRET"),
        "OIDC_RP_SCOPES": conf.setting("OIDC_SCOPES", "openid email profile"),
        "OIDC_RP_SIGN_ALGO": "RS256",
        "OIDC_USE_PKCE": True,
        "OIDC_TIMEOUT": TIMEOUT,
    }
    return ours[name] if name in ours else default[0]


@cache
def _discover(issuer: str) -> dict[str, Any]:
    reply = requests.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration", timeout=TIMEOUT)
    reply.raise_for_status()
    document = dict(reply.json())
    if document.get("issuer") != issuer:
        raise Refused("The provider calls itself by another name than RUNSCONSOLE_OIDC_ISSUER.")
    return document
