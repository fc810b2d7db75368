"""The options that the factories hand on to `@effect`."""

import inspect
from collections.abc import Callable
from typing import Any, TypedDict


class EffectOptions(TypedDict, total=False):
    describe: str | Callable[..., str] | None
    timeout: float
    settle: float
    approval: bool | Callable[..., bool]
    idempotent_for: float | None
    trust_absent: bool
    attempts: int
    backoff: float
    rate: str | None
    no_lookup: bool
    once: Callable[..., str] | None
    once_for: float | None
    lookup_keeps: float


def fit_once(options: EffectOptions, *parameters: str) -> None:
    """Let `once` take only the arguments that it needs: a name seldom depends on a credential.

    `parameters` are the effect's own. The first is the content, under any name in `once`.
    """
    if not callable(once := options.get("once")):
        return
    wanted = list(inspect.signature(once).parameters.values())
    takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted)
    names = {each.name for each in wanted}
    first = next((each.name for each in wanted if each.kind < each.KEYWORD_ONLY), None)

    def name(*args: Any, **kwargs: Any) -> str:
        given = dict.fromkeys(parameters) | dict(zip(parameters, args, strict=False)) | kwargs
        is_content = first is not None and (first == parameters[0] or first not in given)
        content = [given.pop(parameters[0])] if is_content else []
        return once(*content, **{key: given[key] for key in given if takes_all or key in names})

    options["once"] = name
