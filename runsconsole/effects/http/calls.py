"""Sends a write, and sorts what came of it into happened, did not happen and unknown."""

from collections.abc import Container
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from runsconsole import NotSent, Operation, Rejected, Secret
from runsconsole.effects.http.exchange import Exchange
from runsconsole.effects.http.headers import idempotency_key, retry_after
from runsconsole.effects.http.result import HttpResult
from runsconsole.effects.redaction import excerpt
from runsconsole.effects.unknown import OutcomeUnknown

MAX_REPLY_BYTES = 1_000_000

# Request Timeout, Too Early, Too Many Requests: turned away before any work.
_TRY_LATER = {408, 425, 429}
# These ask for the same request elsewhere. Other redirects often follow a write that was made.
_MOVED = {307, 308}
_MALFORMED = (httpx.LocalProtocolError, httpx.UnsupportedProtocol)


def new_client(**options: Any) -> httpx.Client:
    """An httpx client fit to share between runs: it keeps no cookies."""
    return httpx.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])), **options)


def send(
    op: Operation,
    client: httpx.Client,
    request: httpx.Request,
    *,
    credential: Secret | None = None,
    key_header: str | None = "Idempotency-Key",
    bare_key: bool = False,
    accept: Container[int] = (),
    not_sent: Container[int] = (),
    max_bytes: int = MAX_REPLY_BYTES,
) -> HttpResult:
    """Return the reply to a write that happened, or raise what the engine needs to hear.

    `credential` is the secret that the request carries: a 401 blocks the run on it. `accept` and
    `not_sent` add statuses that, at this receiver, mean "done" and "nothing done, try later".
    """
    if key_header:
        request.headers[key_header] = idempotency_key(op.key, bare=bare_key)
    call = _describe(request)
    if (seconds := op.remaining) <= 0:
        raise NotSent(f"{call} was not sent: its deadline had passed.")
    exchange = Exchange(client, request, max_bytes)
    result = exchange.run(seconds)
    if result is None:
        raise _failure(call, exchange)
    status, answer = result.status, _answer(call, result)
    if 200 <= status < 300 or status in accept:
        return result
    if status in _TRY_LATER or status in not_sent:
        raise NotSent(answer, retry_after=retry_after(result.headers))
    if status == 401 and credential is not None:
        raise credential.refused()
    if status == 409 and key_header:
        raise OutcomeUnknown(f"{answer} A request with the same key may still be in progress.")
    if status == 413 and (wait := retry_after(result.headers)) is not None:
        raise NotSent(answer, retry_after=wait)
    if 400 <= status < 500 or status in _MOVED:
        raise Rejected(answer)
    raise OutcomeUnknown(f"{answer} It may have taken effect.")


def fetch(
    op: Operation,
    client: httpx.Client,
    request: httpx.Request,
    *,
    credential: Secret | None = None,
    seconds: float = 30,
    max_bytes: int = MAX_REPLY_BYTES,
) -> HttpResult:
    """Read for a lookup: a whole 200 reply or a 404. Anything else raises, as "cannot tell"."""
    call = f"The lookup of {op.key} by {_describe(request)}"
    exchange = Exchange(client, request, max_bytes)
    # A lookup often comes after the attempt's deadline, so it has a limit of its own.
    result = exchange.run(seconds)
    if result is None:
        raise OutcomeUnknown(f"{call} failed: {_cause(exchange.error)}.")
    if result.status == 401 and credential is not None:
        raise credential.refused()
    if result.status == 404 or (result.status == 200 and result.complete):
        return result
    raise OutcomeUnknown(_answer(call, result))


def _describe(request: httpx.Request) -> str:
    # Only the host: webhook paths and queries are often credentials themselves.
    return f"{request.method} to {request.url.netloc.decode()}"


def _answer(call: str, result: HttpResult) -> str:
    status = f"{result.status} {httpx.codes.get_reason_phrase(result.status)}".strip()
    if 300 <= result.status < 400:
        target = result.headers.get("location", "").partition("?")[0]
        return f"{call} got {status}; the redirect to {excerpt(target)!r} was not followed."
    detail = excerpt(result.text).rstrip(".")
    return f"{call} got {status}{': ' if detail else ''}{detail}."


def _failure(call: str, exchange: Exchange) -> Exception:
    cause = _cause(exchange.error)
    if not exchange.surely_unsent:
        return OutcomeUnknown(f"{call} got no reply: {cause}. It may have taken effect.")
    kind = Rejected if isinstance(exchange.error, _MALFORMED) else NotSent
    return kind(f"{call} was not sent: {cause}.")


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return "time ran out"
    if isinstance(error, _MALFORMED):
        # The library's message quotes the faulty header, which may be a credential.
        return "its address or one of its headers is not valid HTTP"
    if isinstance(error, httpx.NetworkError):
        return str(error) or "the connection broke"
    if isinstance(error, httpx.RemoteProtocolError):
        return "the connection closed without a valid answer"
    return type(error).__name__
