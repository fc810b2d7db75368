"""The mark for values that people must not see, and finding it in annotations."""

import dataclasses
import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from typing_extensions import is_typeddict


class Sensitive:
    """Write `Annotated[str, Sensitive]`: the value is stored encrypted, and never shown."""


class Use:
    seen = False
    """Whether any code in this process has imported the mark."""


def is_marked(annotation: Any, *, deep: bool = False, _seen: frozenset[type] = frozenset()) -> bool:
    """Whether the whole value is marked or, with `deep`, any field inside it."""
    if annotation is Sensitive or isinstance(annotation, Sensitive):
        return True
    inner = [*typing.get_args(annotation), *filter(None, [typing.get_origin(annotation)])]
    if type(annotation).__name__ == "TypeAliasType" and annotation not in _seen:
        inner, _seen = [annotation.__value__], _seen | {annotation}
    # A TypedDict is a bare dict by the time that it is stored, so it is hidden whole.
    elif (is_typeddict(annotation) or (deep and has_fields(annotation))) and (
        annotation not in _seen
    ):
        inner, _seen, deep = list(field_types(annotation).values()), _seen | {annotation}, True
    return any(is_marked(each, deep=deep, _seen=_seen) for each in inner)


@lru_cache(maxsize=2048)
def marked_fields(cls: type) -> frozenset[str]:
    return frozenset(name for name, kind in field_types(cls).items() if is_marked(kind))


@lru_cache(maxsize=2048)
def marked_parameters(fn: Callable[..., Any], *, deep: bool = False) -> frozenset[str]:
    names = getattr(inspect.unwrap(getattr(fn, "func", fn)), "__globals__", {})
    parameters = inspect.signature(fn).parameters.values()
    return frozenset(
        each.name for each in parameters if is_marked(_resolved(each.annotation, names), deep=deep)
    )


def has_fields(cls: Any) -> bool:
    if not isinstance(cls, type):
        return False
    return dataclasses.is_dataclass(cls) or hasattr(cls, "model_fields") or hasattr(cls, "_fields")


def field_types(cls: type) -> dict[str, Any]:
    if fields := getattr(cls, "model_fields", None):
        return {name: field.rebuild_annotation() for name, field in fields.items()}
    return {
        name: _resolved(annotation, getattr(sys.modules.get(base.__module__), "__dict__", {}))
        for base in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }


def _resolved(annotation: Any, names: Mapping[str, Any]) -> Any:
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})
    try:
        return typing.get_type_hints(holder, dict(names), {}, True)["it"]
    except Exception:  # A name that is local, or for type checking only, must not lose the mark.
        return Sensitive if "Sensitive" in str(annotation) else Any
