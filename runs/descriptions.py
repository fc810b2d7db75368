"""What people call a run and a write: "Order 4711", "Refund 89.00 on ticket T-12".

A `title=` or `describe=` is worded from a copy of the stored values, in which each marked one is
masked. So it can neither change an argument nor show a secret in another spelling. One that fails
gives way to the short values.
"""

import inspect
import logging
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from django.db import connection, transaction

from ledger.common.text import clean
from runs.authoring.effects import EffectDefinition
from runs.authoring.workflows import Workflow
from runs.serialization import masked
from runs.serialization.plain import readable

log = logging.getLogger(__name__)

MAX_LENGTH = 200
SHORT_VALUES, SHORT_LENGTH = 3, 60
MAX_READ = 100_000
"""Longer arguments are not parsed to find their short values, as a page describes many writes."""

# Line breaks, control characters, and the marks that reverse the direction of what follows.
_NOT_ON_ONE_LINE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_NAMES_A_SECRET = re.compile("password|passphrase|secret|token|api_?key", re.IGNORECASE)
_STANDS_FOR_A_VALUE = re.compile("<hidden|<credential ")


class Described(Protocol):
    """An `Effect`, or a record with these three of its columns."""

    @property
    def label(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def arguments(self) -> str: ...


def of_write(effect: Described) -> str:
    """One line of plain text that says what a recorded write does. It needs no workflow code."""
    return effect.description or stand_in_for_write(effect.label, effect.arguments)


def of_call(definition: EffectDefinition[..., Any], arguments: str) -> str:
    """What an effect's `describe=` says of these stored arguments; empty if it has none."""

    def values() -> dict[str, Any]:
        stored = masked.loads(arguments)
        call = definition.call_signature.bind(*stored["args"], **stored["kwargs"])
        left_out = definition.marked - call.arguments.keys()
        call.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in call.arguments.items():
            if call.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named |= value
            else:
                named[name] = masked.MASK if name in left_out else value
        return named

    return _worded(definition.describe, values, f"description of {definition.label}")


def of_run(workflow: Workflow[Any], stored: str) -> str:
    """The title of a run with this stored input."""
    title = _worded(workflow.title, lambda: masked.loads(stored), f"title of {workflow.name}")
    return title or stand_in_for_run(workflow.name, stored)


def stand_in_for_run(workflow: str, stored: str) -> str:
    """A list stands for its first entry, or all runs of a batch workflow would be called alike."""
    given = dict(readable(stored))
    return _with_short_values(workflow, {name: _first_of(each) for name, each in given.items()})


def _first_of(value: Any) -> Any:
    if not (isinstance(value, list) and value and type(value[0]) in (str, int)):
        return value
    return f"{value[0]} and {len(value) - 1:,} more" if len(value) > 1 else value[0]


def stand_in_for_write(label: str, arguments: str) -> str:
    if not 0 < len(arguments) <= MAX_READ:
        return one_line(label)
    data = readable(arguments)
    names = [*data["names"], *[""] * len(data["args"])]
    values = [*zip(names, data["args"], strict=False), *dict(data["kwargs"]).items()]
    return _with_short_values(label, values)


def one_line(text: str) -> str:
    return clean(_NOT_ON_ONE_LINE.sub(" ", clean(text, 10 * MAX_LENGTH)).strip(), MAX_LENGTH)


def _with_short_values(name: str, values: Mapping[str, Any] | Sequence[tuple[str, Any]]) -> str:
    pairs = values.items() if isinstance(values, Mapping) else values
    found = [text for key, value in pairs for text in _short(key, value)][:SHORT_VALUES]
    return one_line(f"{name}: {', '.join(found)}" if found else name)


def _short(name: str, value: Any, *, nested: bool = False) -> Iterator[str]:
    if _NAMES_A_SECRET.search(name):
        return
    if isinstance(value, dict) and not nested:
        for key, each in value.items():
            yield from _short(key, each, nested=True)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        text = str(value).strip()
        if 0 < len(text) <= SHORT_LENGTH and not _STANDS_FOR_A_VALUE.match(text):
            yield f"{name.replace('_', ' ')} {text}".strip()


def _worded(
    wording: str | Callable[..., str] | None, values: Callable[[], dict[str, Any]], what: str
) -> str:
    if not wording:
        return ""
    try:
        with connection.execute_wrapper(_in_a_savepoint):
            given = values()
            if isinstance(wording, str):
                text: object = _Formatter().vformat(wording, list(given.values()), given)
            else:
                text = _call(wording, given)
            return "" if text is None else one_line(str(text))
    except (Exception, SystemExit) as error:
        log.warning("The %s failed, so short values stand in: %s", what, clean(repr(error), 300))
        return ""


def _in_a_savepoint(execute: Callable[..., Any], sql: str, *more: Any) -> Any:
    """On PostgreSQL, a query that failed would abort the transaction that starts the run."""
    if not connection.in_atomic_block or "SAVEPOINT" in sql[:30]:
        return execute(sql, *more)
    with transaction.atomic():
        return execute(sql, *more)


def _call(fn: Callable[..., str], values: dict[str, Any]) -> str:
    """Give it the values that it names. A parameter of another name gets the one in its place."""
    in_order, rest = list(values.values()), dict(values)
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for place, each in enumerate(inspect.signature(fn).parameters.values()):
        if each.kind is each.VAR_POSITIONAL:
            args += rest.values()
            rest = {}
        elif each.kind is each.VAR_KEYWORD:
            kwargs |= rest
        elif each.kind is each.KEYWORD_ONLY:
            kwargs |= {each.name: rest.pop(each.name)} if each.name in rest else {}
        elif each.name in values or each.default is not each.empty:
            args.append(values.get(each.name, each.default))
            rest.pop(each.name, None)
        else:
            args.append(in_order[place])
            rest.pop(list(values)[place], None)
    return fn(*args, **kwargs)


class _Formatter(string.Formatter):
    """`{total}` may also be a field of the first value, and `{order.total}` a key of a dict."""

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if isinstance(key, str) and key not in kwargs and args:
            return _field(args[0], key)
        return super().get_value(key, args, kwargs)

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        owner, dot, name = field_name.rpartition(".")
        if dot and name.isidentifier():
            value, used = self.get_field(owner, args, kwargs)
            return _field(value, name), used
        return super().get_field(field_name, args, kwargs)


def _field(owner: Any, name: str) -> Any:
    if owner is masked.MASK:
        return owner
    return owner[name] if isinstance(owner, Mapping) else getattr(owner, name)
