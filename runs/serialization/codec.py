"""A result passes through its function's return annotation once, and is then stored."""

import inspect
import json
import typing
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from ledger.common import redaction
from ledger.common.encryption import Unopenable
from ledger.common.text import secret_in
from runs.authoring.sensitive import is_marked
from runs.serialization import envelope, marked, tagged
from runs.serialization.annotations import (
    Checked,
    Declared,
    adapter_for,
    as_read,
    sparing_instances,
)
from runs.serialization.errors import UnknownType, Unstorable, problems
from runs.serialization.reader import Reader, parse
from runs.serialization.writer import PLAIN, Tagged, Writer

__all__ = ["MAX_VALUE_BYTES", "UNTYPED", "Codec", "codec_of", "fitted", "problems"]

MAX_VALUE_BYTES = 32 * 2**20
_COMMON = PLAIN | {dict, list, Tagged}
_BY_PYDANTIC = '{"$":"json","v":'
_SEALED_WHOLE = '{"whole":true,"$":"sealed",'


class Codec:
    """Turns values of one type into stored text, and back."""

    def __init__(self, annotation: Any = Any) -> None:
        annotation = as_read(annotation)
        self.declared = Declared(annotation)
        self.adapter = None if annotation is Any else adapter_for(annotation)
        self.is_marked, self.holds_marks = is_marked(annotation), is_marked(annotation, deep=True)

    def dumps(self, value: Any, *, named: bool = False, inside: str = "") -> str:
        """`inside` names the step that made it: see `Writer`."""
        value = value.value if isinstance(value, Checked) else self._checked(value)
        kept = marked.Marked(value) if self.is_marked else value
        drains = self.adapter is not None
        writer = None if type(kept) in PLAIN else Writer(drains=drains, inside=inside)
        try:
            text = tagged.dumps(kept, named=named, writer=writer)
            if self.adapter and (not self.declared.is_json or '"$"' in text):
                text = f'{{"$":"checked","as":"{self.declared.shape}","v":{text}}}'
        except UnknownType as unknown:
            text = self._by_pydantic(value, unknown)
            if (found := tagged.marked_in(kept)) or redaction.values_in(text):
                for each in found:
                    tagged.learn(each)
                sealed = marked.sealed(json.loads(text), redaction.values_in(text))
                text = marked.as_text({"whole": True} | sealed)
        return _within_limits(text)

    def loads(self, text: str) -> Any:
        if '"$"' not in text and (self.adapter is None or self.declared.is_json):
            value = parse(text)
            return value if self.adapter is None else _validated(self.adapter.validator, value)
        if text.startswith(envelope.START):
            return self.loads(envelope.result_in(text))
        try:
            if text.startswith(_SEALED_WHOLE):
                text = marked.opened(json.loads(text)["v"])
            if text.startswith(_BY_PYDANTIC):
                body = text[len(_BY_PYDANTIC) : -1]
                return (self.adapter or TypeAdapter(Any)).validate_json(body, by_name=True)
            reader = Reader(self.declared.classes if '"$"' in text else ())
            value = reader.read(text)
        except (Unopenable, Unstorable) as error:
            raise Unstorable(str(error)) from None
        except Exception as error:
            raise Unstorable(f"it no longer fits its type: {problems(error)}") from error
        return fitted(value, reader, self.declared, self.adapter)

    def from_json(self, text: str) -> Checked:
        """A value of this type from JSON that a person typed, for `dumps`."""
        try:
            value = (self.adapter or TypeAdapter(Any)).validate_json(text, by_name=True)
        except ValidationError as error:
            raise Unstorable(problems(error)) from None
        return Checked(value)

    def _checked(self, value: Any) -> Any:
        if type(value) not in _COMMON and isinstance(value, Iterator):
            value = list(value)
        return _validated(self._validator, value) if self.adapter else value

    @cached_property
    def _validator(self) -> Any:
        assert self.adapter
        return sparing_instances(self.adapter.core_schema) or self.adapter.validator

    def _by_pydantic(self, value: Any, unknown: UnknownType) -> str:
        """For a type that only the annotation can write, if what it reads back is the same."""
        if self.adapter is None:
            raise unknown
        try:
            text = self.adapter.dump_json(value, round_trip=True)
            again = self.adapter.validate_json(text, by_name=True)
            outline = _Outline().node
            same = outline(again) == outline(value)
            same = same and self.adapter.dump_json(again, round_trip=True) == text
        except Exception:
            same = False
        if not same:
            raise unknown
        return f"{_BY_PYDANTIC}{text.decode()}}}"


class _Outline(Writer):
    """Writes what has no stored form as its type, so that all the rest can be compared."""

    def unknown(self, value: Any) -> Any:
        return type(value).__qualname__


def fitted(value: Any, reader: Reader, declared: Declared, validator: Any) -> Any:
    """What was read, as it is, unless it has not yet passed the type that is declared for it."""
    if not reader.missing and (validator is None or reader.shape == declared.shape):
        return value
    if validator is not None:
        # Without a shape it is of format 1, or it is JSON that no validator has changed.
        again = _validated(validator if reader.shape is None else declared.types_alone, value)
        if not (reader.missing and again == value):
            if isinstance(again, Iterator):
                return list(again)
            # Validation makes new sets, which have no order.
            return value if reader.has_sets and again == value else again
    raise Unstorable(f"its class {reader.missing[0]} cannot be found")


def _validated(validator: Any, value: Any) -> Any:
    try:
        return validator.validate_python(value, by_name=True)
    except ValidationError as error:
        raise Unstorable(f"it does not fit the declared type: {problems(error)}") from None


def _within_limits(text: str) -> str:
    if len(text) > MAX_VALUE_BYTES:
        raise Unstorable(
            f"it takes {len(text) / 2**20:.0f} MB, and the limit is {MAX_VALUE_BYTES >> 20} MB"
        )
    if name := secret_in(text):
        raise Unstorable(f"it holds the credential {name}; pass its handle instead")
    return text


UNTYPED = Codec()
_BY_FUNCTION: WeakKeyDictionary[FunctionType, Codec] = WeakKeyDictionary()


def codec_of(fn: Callable[..., Any]) -> Codec:
    """The codec for what a function returns."""
    if type(fn) is not FunctionType:
        return _codec_of(fn)
    if (codec := _BY_FUNCTION.get(fn)) is None:
        codec = _BY_FUNCTION[fn] = _codec_of(fn)
    return codec


def _codec_of(fn: Callable[..., Any]) -> Codec:
    fn = getattr(fn, "func", fn)
    if not inspect.isroutine(fn):
        return UNTYPED
    annotation = getattr(fn, "__annotations__", {}).get("return", Any)
    if annotation is Any:
        return UNTYPED
    module = getattr(inspect.unwrap(fn), "__globals__", {})
    try:
        return _codec(annotation, _Namespace(module))
    except TypeError:  # an annotation that cannot be hashed
        return _codec.__wrapped__(annotation, _Namespace(module))


class _Namespace:
    """A module's globals as a cache key."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def __hash__(self) -> int:
        return id(self.names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Namespace) and other.names is self.names


@lru_cache(maxsize=1024)
def _codec(annotation: Any, module: _Namespace) -> Codec:
    holder = type("Holder", (), {"__annotations__": {"return": annotation}})
    try:
        return Codec(typing.get_type_hints(holder, module.names, {}, True)["return"])
    except (NameError, PydanticUserError):
        # The name is local, or imported for type checking only. Tags still keep the types.
        return UNTYPED
