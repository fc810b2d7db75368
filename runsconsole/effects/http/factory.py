"""Declares an HTTP write, its lookup and its undo from their addresses."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import httpx

from runsconsole import EffectDefinition, Operation, Secret, effect
from runsconsole.effects.http.calls import send
from runsconsole.effects.http.endpoint import Endpoint
from runsconsole.effects.http.lookups import Answer, Lookup
from runsconsole.effects.http.pages import NextPage
from runsconsole.effects.http.records import Found
from runsconsole.effects.http.result import HttpResult, json_of
from runsconsole.effects.http.templates import check_template
from runsconsole.effects.options import EffectOptions, fit_once


def http_effect(
    label: str,
    *,
    url: str,
    base_url: Callable[[], str] | None = None,
    method: str = "POST",
    lookup: str | None = None,
    found: Found | None = None,
    next_page: NextPage | None = None,
    undo: str | None = None,
    undo_method: str = "DELETE",
    undo_lookup: str | None = None,
    undo_found: Found | None = None,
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
    addresses = {"url": url, "lookup": lookup, "undo": undo, "undo_lookup": undo_lookup}
    _check(addresses, found, undo_found, relative=base_url is not None)
    if next_page and not (found or undo_found):
        raise ValueError("next_page= turns the pages of a search, which needs found= too.")
    fit_once(options, "body", "credential")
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

    quotes_key = bool(key_header) and not bare_key
    finder = (
        Lookup(endpoint, lookup, found, next_page, quotes_key, write.timeout) if lookup else None
    )
    if finder:

        @write.verify
        def look_up(
            op: Operation, /, body: Any = None, *, credential: Secret | None = None, **values: Any
        ) -> Answer:
            return finder.find(op, values, credential)

    if undo:

        @write.undo
        def take_back(
            op: Operation, /, body: Any = None, *, credential: Secret | None = None, **values: Any
        ) -> HttpResult:
            key = op.undoes
            if finder and "{key}" in undo:
                key = finder.key_as_kept(replace(op, key=key), values, credential)
            values |= {"key": key, "result": json_of(op.result)}
            request = endpoint.request(undo_method, undo, values, credential)
            return deliver(op, endpoint.client, request, credential=credential)

        if undo_lookup:
            undone = Lookup(endpoint, undo_lookup, undo_found, next_page, quotes_key, write.timeout)

            @take_back.verify
            def look_up_undo(
                op: Operation,
                /,
                body: Any = None,
                *,
                credential: Secret | None = None,
                **values: Any,
            ) -> Answer:
                values["result"] = json_of(op.result)
                return undone.find(replace(op, key=op.undoes), values, credential)

    return write


def _check(
    addresses: Mapping[str, str | None], found: object, undo_found: object, *, relative: bool
) -> None:
    for option, template in addresses.items():
        if template is not None:
            check_template(option, template, relative=relative)
    for prefix, judge in (("", found), ("undo_", undo_found)):
        lookup = addresses[f"{prefix}lookup"]
        if lookup and not judge and "{" not in lookup.partition("?")[0]:
            raise ValueError(
                f"This {prefix}lookup is a search, which answers 200 whether or not the write "
                f"happened. Give {prefix}found=, a function that tells from the reply, or put "
                "{key} in the path."
            )
    undo_lookup = addresses["undo_lookup"]
    if (undo_lookup and not addresses["undo"]) or (undo_found and not undo_lookup):
        raise ValueError("undo_lookup= needs undo=, and undo_found= needs undo_lookup=.")
    if undo_lookup and not undo_found and undo_lookup in (addresses["lookup"], addresses["undo"]):
        raise ValueError(
            "A record at this undo_lookup may be the write's own, and so is no sign of its undo. "
            "Give undo_found=, a function that tells from the reply."
        )
