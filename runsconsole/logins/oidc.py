"""Logging in through OpenID Connect. The library runs the exchange, and checks the signature."""

import logging
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from jwt import PyJWTError
from mozilla_django_oidc import auth, views
from requests import RequestException

from ledger import conf
from ledger.errors import Refused
from runsconsole.logins import identities, provider

log = logging.getLogger(__name__)


class _Exchange(auth.OIDCAuthenticationBackend):  # type: ignore[misc]
    get_settings = staticmethod(provider.setting)

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> Any:
        # The library checks neither the issuer nor the audience, and lets a token lack an expiry.
        audience = payload.get("aud")
        if (
            payload.get("iss") != conf.setting("OIDC_ISSUER")
            or audience not in (self.OIDC_RP_CLIENT_ID, [self.OIDC_RP_CLIENT_ID])
            or not (payload.get("sub") and payload.get("exp"))
        ):
            raise Refused("The provider's token was not made for this console.")
        more = self.OIDC_OP_USER_ENDPOINT and self.get_userinfo(access_token, id_token, payload)
        same_person = more and more.get("sub") == payload["sub"]
        return identities.account_for(more | payload if same_person else payload)


class ProviderBackend(ModelBackend):
    """Django makes one for every request, so only a login may ask the provider anything."""

    def authenticate(self, request: HttpRequest | None, *args: Any, **kwargs: Any) -> Any:
        return _Exchange().authenticate(request, **kwargs) if "nonce" in kwargs else None


class _Start(views.OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(provider.setting)


class _Callback(views.OIDCAuthenticationCallbackView):  # type: ignore[misc]
    def login_failure(self) -> HttpResponseBase:
        raise Refused("The provider did not log you in, or your account here is switched off.")


def _explaining(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    def explained(request: HttpRequest) -> HttpResponseBase:
        try:
            return view(request)
        except Refused as refusal:
            why = str(refusal)
        except RequestException as error:
            log.warning("The OpenID Connect provider failed: %s", error)
            why = "The provider cannot be reached, or turned this console down."
        except (SuspiciousOperation, PyJWTError) as error:
            log.warning("An OpenID Connect login was refused: %s", error)
            why = "The provider's answer is out of date or not valid. Try again."
        messages.error(request, why)
        return redirect("runsconsole:login")

    return explained


urlpatterns = [
    path("start/", _explaining(_Start.as_view()), name="oidc_authentication_init"),
    path("callback/", _explaining(_Callback.as_view()), name="oidc_authentication_callback"),
]
