"""Which loaded effect made a recorded write, through renames and among a factory's products."""

from __future__ import annotations

import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from runs.authoring.effects import EffectDefinition

_DEPTH = 4
_MAX_MEMBERS = 100
CAPTURED = "~"
"""Begins the variant of an effect that is made inside a workflow. Three characters follow that
stand for the names of its variables, and then a digest of their values."""
_loaded: dict[tuple[str, str], dict[str, EffectDefinition[..., Any]]] = {}
"""By source and label, and then by variant."""


class Recorded(Protocol):
    """What every record of a write keeps of its effect."""

    @property
    def source(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def variant(self) -> str: ...


def register(definition: EffectDefinition[..., Any]) -> None:
    _loaded.setdefault((definition.source, definition.label), {})[definition.variant] = definition


def has_namesakes(definition: EffectDefinition[..., Any]) -> bool:
    return len(_loaded.get((definition.source, definition.label), ())) > 1


def is_from_factory(source: str) -> bool:
    """One factory makes many effects, so the name of its inner function identifies none."""
    return "<" in source or source == "functools:partial"


def find_effect(record: Recorded) -> EffectDefinition[..., Any] | None:
    """The code behind a record, even if its label or its function was renamed since."""
    if variants := _loaded.get((record.source, record.label)):
        return variants.get(record.variant) or _only(list(variants.values()))
    known = [each for variants in list(_loaded.values()) for each in variants.values()]
    if not is_from_factory(record.source):
        relabelled = [e for e in known if e.source == record.source and not e.by_label]
        if relabelled:
            return _only(relabelled)
    return _only([each for each in known if each.label == record.label])


def _only(found: list[EffectDefinition[..., Any]]) -> EffectDefinition[..., Any] | None:
    return found[0] if len(found) == 1 else None


def closes_over_other_values(definition: EffectDefinition[..., Any], record: Recorded) -> bool:
    """Such as another receiver's address."""
    ours, theirs = definition.variant, record.variant
    return ours != theirs and ours.startswith(CAPTURED) and ours[:4] == theirs[:4]


def is_same_effect(definition: EffectDefinition[..., Any], record: Recorded) -> bool:
    if closes_over_other_values(definition, record):
        return False
    if (record.source, record.label) == (definition.source, definition.label):
        rival = _loaded.get((record.source, record.label), {}).get(record.variant)
        told_apart = rival is not None and record.variant and definition.variant
        return not told_apart or record.variant == definition.variant
    if record.label != definition.label and record.source != definition.source:
        return False
    found = find_effect(record)
    return found is not None and (found.source, found.label) == (
        definition.source,
        definition.label,
    )


def variant_of(fn: Any) -> str:
    """Tells apart the effects that one factory made under one label, by what it was given."""
    text = "\n".join(_settings(fn, _DEPTH))
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:6]


def _settings(value: Any, depth: int) -> Iterator[str]:
    # Only its type is asked. A proxy or a lazy object would answer with code of its own, at import.
    if issubclass(type(value), str | int | float | enum.Enum):
        yield repr(value)
    elif depth:
        yield _name(value) if callable(value) else ""
        for part in _parts(value):
            yield from _settings(part, depth - 1)


def _name(fn: Any) -> str:
    if issubclass(type(fn), FunctionType | MethodType | BuiltinFunctionType | type):
        return getattr(fn, "__qualname__", "")
    name = inspect.getattr_static(fn, "__qualname__", "")  # as functools.wraps() gives it
    return name if type(name) is str else ""


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if issubclass(kind, tuple):
        return list(value)
    if dataclasses.is_dataclass(kind):
        return [getattr(value, each.name, None) for each in dataclasses.fields(kind)]
    if kind is MethodType:
        return [*closed_over(value.__func__), value.__self__]
    return closed_over(value)


def closed_over(fn: Any) -> list[Any]:
    """The values that a function carries with it: its free variables and its defaults."""
    if type(fn) is not FunctionType:
        return []
    values = [*(fn.__defaults__ or ()), *(fn.__kwdefaults__ or {}).values()]
    for cell in fn.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            values.append(cell.cell_contents)
    return values


def captured(fn: Any, workflow: Any, depth: int = 3) -> list[tuple[str, Any]]:
    """The immutable values that a function made inside a workflow closes over, by name.

    They tell one turn of a loop from another. The variables around the workflow itself are left
    out, and so are those that the function assigns: a replay would not find them as they were.
    """
    if type(fn) is MethodType:
        return [("self", fn.__self__)] if _is_value(fn.__self__) else []
    if type(fn) is not FunctionType or "<locals>" not in fn.__qualname__:
        return []
    outside = {id(cell) for cell in getattr(workflow, "__closure__", None) or ()}
    named = [*enumerate(fn.__defaults__ or ()), *(fn.__kwdefaults__ or {}).items()]
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        if id(cell) not in outside and name not in _assigned_by(fn.__code__):
            with suppress(ValueError):  # The variable has no value yet.
                named.append((name, cell.cell_contents))
    found: list[tuple[str, Any]] = []
    for each, value in named:
        if type(value) in (FunctionType, MethodType):
            found += captured(value, workflow, depth - 1) if depth else []
        elif _is_value(value):
            found.append((str(each), value))
    return found


@lru_cache(maxsize=1024)
def _assigned_by(code: CodeType) -> set[str]:
    return {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF"}


def _is_value(value: Any) -> bool:
    """Whether it can be in a set by its content, and is small enough to digest at every step."""
    kind = type(value)
    if not issubclass(kind, Hashable) or kind.__hash__ is object.__hash__ or callable(value):
        return value is None
    if issubclass(kind, tuple | frozenset):
        return len(value) <= _MAX_MEMBERS and all(map(_is_value, value))
    try:
        hash(value)
    except TypeError:
        return False
    return True
