"""Keeps the roles that came from the provider current, by asking it again while they are in use."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.contrib import auth, messages
from django.db import connection
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from jwt import PyJWTError
from requests import RequestException

from ledger.common import clock
from ledger.common.settings import conf
from ledger.errors import Refused
from runs.models import ApiToken, Identity, Schedule
from runsconsole.logins import identities, provider

log = logging.getLogger(__name__)

ASK_AFTER = 5 * 60
LAPSE_AFTER = 15 * 60
"""The time between the two carries people over a short outage, or to the end of a form."""
ASK_AGAIN_AFTER = 60

Handler = Callable[[HttpRequest], HttpResponseBase]
_asking = threading.Lock()


def has_lapsed(user: Any) -> bool:
    """Whether the account is the provider's, and the provider no longer vouches for it."""
    identity = _renewed(user)
    return identity is not None and identity.is_older_than(LAPSE_AFTER)


def middleware(get_response: Handler) -> Handler:
    def respond(request: HttpRequest) -> HttpResponseBase:
        start = reverse("oidc_authentication_init")
        signing_on = request.path in (start, reverse("oidc_authentication_callback"))
        identity = None if signing_on or request.user.is_anonymous else _renewed(request.user)
        if identity and identity.is_older_than(ASK_AFTER):
            # Sending a form or a poll through the provider would lose what has been typed.
            if not identity.tokens and request.method == "GET" and not _is_poll(request):
                return redirect(f"{start}?{urlencode({'next': request.get_full_path()})}")
            if identity.is_older_than(LAPSE_AFTER):
                auth.logout(request)
                messages.error(request, "Your provider has not confirmed your roles. Log in again.")
        return get_response(request)

    return respond


def renew_unattended() -> None:
    """Renew the roles of people who have schedules or API tokens, which act while they are away."""
    tokens = ApiToken.objects.filter(revoked_at=None).exclude(expires_at__lte=clock.now())
    acting = Q(user__in=tokens.values("user")) | Q(user__in=Schedule.objects.values("run_as"))
    for identity in _due().filter(acting, user__is_active=True):
        _renew(identity)


def renew_in_background() -> None:
    """A slow provider must not hold up the sweep's timers."""

    def work() -> None:
        try:
            renew_unattended()
        except Exception:
            log.exception("The provider could not be asked for people's roles.")
        finally:
            connection.close()
            _asking.release()

    if _asking.acquire(blocking=False):
        threading.Thread(target=work, name="runsconsole-roles", daemon=True).start()


def _is_poll(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def _renewed(user: Any) -> Identity | None:
    identity = Identity.objects.filter(user=user).first()
    if identity and identity.tokens and identity.is_older_than(ASK_AFTER):
        _renew(identity)
        identity.refresh_from_db()
        while identity.is_older_than(LAPSE_AFTER) and _answer_is_near(identity):
            time.sleep(0.05)
            identity.refresh_from_db()
        user.refresh_from_db(fields=["is_staff"])
    return identity


def _answer_is_near(identity: Identity) -> bool:
    """Whether another request is asking the provider, and is worth waiting for."""
    since = identity.asked_at
    return identity.asking and since is not None and since > clock.after(-provider.TIMEOUT)


def _due() -> QuerySet[Identity]:
    return (
        Identity.objects.filter(confirmed_at__lte=clock.after(-ASK_AFTER))
        .exclude(asked_at__gt=clock.after(-ASK_AGAIN_AFTER))
        .exclude(tokens="")
    )


def _renew(identity: Identity) -> None:
    """One process asks at a time: a provider may end a grant whose refresh token comes twice."""
    mine = _due().filter(pk=identity.pk, tokens=identity.tokens)
    if not mine.update(asked_at=clock.now(), asking=True):
        return
    try:
        _ask(identity)
    except provider.GrantEnded:
        identities.keep_tokens(identity, {})
    except (RequestException, PyJWTError, Refused) as error:
        log.warning("The provider did not confirm the roles of %s: %s", identity.user, error)
    finally:
        Identity.objects.filter(pk=identity.pk).update(asking=False)


def _ask(identity: Identity) -> None:
    tokens = identities.tokens_of(identity)
    if not tokens or identity.issuer != conf.oidc_issuer:
        raise provider.GrantEnded
    tokens = provider.refresh(tokens)
    identities.keep_tokens(identity, provider.lasting(tokens))  # before anything else can fail
    answer = provider.ask_about(identity.subject, tokens)
    if not answer.has_id_token and identities.roles_claim(answer.claims) is None:
        raise provider.GrantEnded  # It may name roles only in ID tokens, so a login must tell.
    identities.account_for(answer)
