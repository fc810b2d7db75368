"""Declares an HTTP write, its lookup and its undo from their addresses."""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

import httpx

from runsconsole import ABSENT, Absent, EffectDefinition, Operation, Secret, effect
from runsconsole.effects.http.calls import fetch, send
from runsconsole.effects.http.endpoint import Endpoint
from runsconsole.effects.http.result import HttpResult
from runsconsole.effects.http.templates import check_template
from runsconsole.effects.options import EffectOptions


def http_effect(
    label: str,
    *,
    url: str,
    base_url: Callable[[], str] | None = None,
    method: str = "POST",
    lookup: str | None = None,
    found: Callable[[HttpResult], bool] | None = None,
    undo: str | None = None,
    undo_method: str = "DELETE",
    headers: Mapping[str, str] | None = None,
    auth: str = "bearer",
    form: bool = False,
    key_header: str | None = "Idempotency-Key",
    bare_key: bool = False,
    accept: Container[int] = (),
    not_sent: Container[int] = (),
    client: httpx.Client | None = None,
    **options: Unpack[EffectOptions],
) -> EffectDefinition[..., HttpResult]:
    """An effect called with `(body, credential=None, **placeholders)`.

    docs/ready-made-effects.md explains the options.
    """
    _check(url, lookup, found, undo, relative=base_url is not None)
    endpoint = Endpoint(client, dict(headers or {}), auth, form, base_url)
    deliver = partial(
        send, key_header=key_header, bare_key=bare_key, accept=accept, not_sent=not_sent
    )

    @effect(label, **options)
    def write(
        op: Operation, /, body: Any = None, *, credential: Secret | None = None, **values: Any
    ) -> HttpResult:
        request = endpoint.request(method, url, {**values, "key": op.key}, credential, body)
        return deliver(op, endpoint.client, request, credential=credential)

    if lookup:

        @write.verify
        def look_up(
            op: Operation, /, body: Any = None, *, credential: Secret | None = None, **values: Any
        ) -> HttpResult | Absent | None:
            request = endpoint.request("GET", lookup, {**values, "key": op.key}, credential)
            reply = fetch(
                op, endpoint.client, request, credential=credential, seconds=write.timeout
            )
            if reply.status == 404:
                # A search answers 200 even with no match, so its 404 means a wrong address.
                return None if found else ABSENT
            return reply if found is None or found(reply) else ABSENT

    if undo:

        @write.undo
        def take_back(
            op: Operation, /, body: Any = None, *, credential: Secret | None = None, **values: Any
        ) -> HttpResult:
            values |= {"key": op.undoes, "result": _fields(op.result)}
            request = endpoint.request(undo_method, undo, values, credential)
            return deliver(op, endpoint.client, request, credential=credential)

    return write


def _check(
    url: str, lookup: str | None, found: object, undo: str | None, *, relative: bool
) -> None:
    for option, template in (("url", url), ("lookup", lookup), ("undo", undo)):
        if template is not None:
            check_template(option, template, relative=relative)
    if lookup and not found and "{" not in lookup.partition("?")[0]:
        raise ValueError(
            "This lookup is a search, which answers 200 whether or not the write happened. "
            "Give found=, a function that tells from the reply, or put {key} in the path."
        )


def _fields(result: object) -> Any:
    if isinstance(result, HttpResult):
        with suppress(ValueError):
            return result.json()
    return None
