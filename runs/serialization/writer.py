"""Turns a value into JSON data with tags. `runs.serialization.tagged` describes the form."""

import enum
import re
from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timezone, tzinfo
from pathlib import PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
from pydantic import BaseModel, ValidationError

from ledger.common import encryption
from runs.authoring.results import Results
from runs.authoring.sensitive import marked_fields
from runs.serialization import classes, marked, objects, registry, rows, scalars, sets
from runs.serialization.errors import UnknownType, Unstorable, problems
from runs.serialization.reader import Reader

PLAIN = frozenset({str, int, float, bool, type(None)})
_TEXT = frozenset({str})
_OF_ANY_NAMED_TUPLE = {*vars(namedtuple("Any", "")), "__slotnames__"}
_SECRETS = (pydantic.SecretStr, pydantic.SecretBytes, pydantic.Secret)


@dataclass(frozen=True)
class Tagged:
    """A part of a value that has been written already."""

    node: Any


class Writer:
    def __init__(self, *, drains: bool = False, inside: str = "") -> None:
        self.drains = drains
        """Whether to read the iterators that validation puts in the place of an `Iterable`."""
        self.inside = inside
        """The name of a function that a resume skips, and whose own classes it therefore lacks."""
        self.open_rows: tuple[int, ...] = ()

    def node(self, value: Any) -> Any:
        kind = type(value)
        if kind in PLAIN:
            return value
        if kind is list:
            return [each if type(each) in PLAIN else self.node(each) for each in value]
        if kind is dict:
            if "$" not in value and _TEXT.issuperset(map(type, value)):
                return {k: v if type(v) in PLAIN else self.node(v) for k, v in value.items()}
            return {"$": "dict", "v": [[self.node(k), self.node(v)] for k, v in value.items()]}
        if kind is Tagged:
            return value.node
        if registration := registry.of(kind):
            return self._registered(value, registration)
        return (_BY_TYPE.get(kind) or _method_for(value))(self, value)

    def unknown(self, value: Any) -> Any:
        if (text := scalars.as_json(value)) is None:
            raise UnknownType.of(value)
        return {"$": "parsed", "c": self._name(type(value)), "v": text}

    def _name(self, cls: type) -> str:
        name = classes.remember(cls)
        if self.inside and name.startswith(f"{self.inside}.<locals>."):
            raise Unstorable(
                f"the class {cls.__name__} is defined inside the step, where a resume does not "
                "reach it; define it at the top of a module"
            )
        return name

    def _scalar(self, value: Any) -> Any:
        tag, write = scalars.WRITERS[type(value)]
        if (body := write(value)) is None:
            raise UnknownType.of(value, "it has no name")
        return {"$": tag, "v": body}

    def _time(self, value: datetime | time) -> Any:
        node, zone = self._scalar(value), value.tzinfo
        if value.fold:
            node["fold"] = 1
        if zone is None or zone is UTC:
            return node
        if type(zone) in (ZoneInfo, timezone) or registry.of(type(zone)):
            return node | {"tz": self.node(zone)}
        # Whatever the class of a fixed offset, the text says all of it.
        return node if zone.utcoffset(None) is not None else node | {"tz": self.node(zone)}

    def _tuple(self, value: tuple[Any, ...]) -> Any:
        return {"$": "tuple", "v": [self.node(each) for each in value]}

    def _set(self, value: set[Any] | frozenset[Any]) -> Any:
        cls = value.unordered if isinstance(value, sets.Ordered) else type(value)
        members = value if isinstance(value, sets.Ordered) else sets.in_order(value)
        tag = "set" if isinstance(value, set) else "frozenset"
        node = {"$": tag, "v": [self.node(each) for each in members], "ordered": True}
        if cls in (set, frozenset):
            return node
        return {"$": "subclass", "c": self._name(cls), "v": node} | self._state(value)

    def _pattern(self, value: re.Pattern[Any]) -> Any:
        return {"$": "pattern", "v": self.node([value.pattern, value.flags])}

    def _results(self, value: Results[Any]) -> Any:
        return {"$": "results", "v": self.node(list(value)), "skipped": self.node(value.skipped)}

    def _marked(self, value: marked.Marked) -> Any:
        node = self.node(value.value)
        if any(encryption.PLACEHOLDER.fullmatch(text) for text in marked.texts(node)):
            raise Unstorable(
                "it has <hidden> in the place of a marked value; give the value itself"
            )
        return marked.sealed(node)

    def _secret(self, value: Any) -> Any:
        raise Unstorable(
            f"it holds a secret, in a {type(value).__name__}; "
            "pass a handle from run.secret() instead"
        )

    def _iterator(self, value: Iterator[Any]) -> Any:
        if not (self.drains and type(value).__name__ == "ValidatorIterator"):
            raise Unstorable(f"a {type(value).__name__} can be read only once; make a list of it")
        try:
            return self.node(list(value))
        except ValidationError as error:
            raise Unstorable(f"it does not fit the declared type: {problems(error)}") from None

    def _member(self, value: enum.Enum) -> Any:
        cls, body = self._name(type(value)), self.node(value.value)
        return {"$": "member", "c": cls, "v": body, "name": value.name}

    def _instance(self, value: Any) -> Any:
        """A pydantic model, a dataclass or a named tuple."""
        cls, is_model = type(value), isinstance(value, BaseModel)
        fields = objects.model_fields_of(value) if is_model else objects.fields_of(value) or {}
        declared = classes.declared_fields(cls) or ()
        notes = {"absent": [name for name in declared if name not in fields]}
        if is_model:
            notes["extra"] = list(value.model_extra or ())
            notes["unset"] = [name for name in fields if name not in value.model_fields_set]
        node = {"$": "instance", "c": self._name(cls), "v": self.node(marked.fields(value, fields))}
        is_bare = cls.__bases__ == (tuple,) and vars(cls).keys() - declared <= _OF_ANY_NAMED_TUPLE
        if is_bare and classes.in_module(node["c"]) is not cls:
            node["made_by"] = "namedtuple"
        if is_model and cls.__pydantic_generic_metadata__["origin"]:
            notes["of"] = classes.spelling(cls)
        node |= {key: names for key, names in notes.items() if names}
        return node | self._state(value, fields)

    def _subclass(self, value: Any) -> Any:
        cls: type = type(value)
        base = objects.base_of(type(value))
        if base:
            content = objects.content_of(value, base)
        else:
            content = dict(value) if isinstance(value, Mapping) else type(value).__name__
        if not objects.is_transparent(cls):
            return self._constructed(value, content)
        if marked_fields(cls):
            content = marked.Marked(content)
        node = {"$": "subclass", "c": self._name(cls), "v": self.node(content)}
        if getattr(value, "__dict__", None) is value:
            return node | {"keys_are_attributes": True}
        return node | self._state(value)

    def _by_text(self, value: PurePath | UUID) -> Any:
        return self._constructed(value, str(value))

    def _constructed(self, value: Any, content: Any) -> Any:
        """One that only its constructor can make, if that gives the same value again."""
        cls = type(value)
        try:
            # A struct_time or a stat_result has attributes beside the items of its tuple.
            more = value.__reduce__()[1][1:] if isinstance(value, tuple) else ()
            again = cls(content, *more)
            same = again == value or repr(again) == repr(value)
        except Exception:
            same = False
        if not same:
            raise UnknownType.of(value)
        node = {"$": "constructed", "c": self._name(cls), "v": self.node(content)}
        return node | ({"more": self.node(list(more))} if more else {})

    def _state(self, value: Any, fields: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Its attributes beside the fields. They are private to it, so they are encrypted."""
        nodes = {}
        for name, each in objects.state_of(value).items():
            try:
                if isinstance(value, defaultdict) and isinstance(each, type):
                    nodes[name] = {"$": "class", "c": self._name(each), "v": each.__name__}
                elif name not in (fields or ()):
                    nodes[name] = self.node(each)
            except UnknownType:
                if not objects.is_cache(type(value), name):
                    why = f"its {name} is a {type(each).__name__}"
                    raise UnknownType.of(value, why) from None
        return {"state": marked.private(nodes)} if nodes else {}

    def _registered(self, value: Any, registration: registry.Registration) -> Any:
        kind = type(value).__name__
        try:
            data = registration.dump(value)
        except Unstorable:
            raise
        except Exception as error:
            raise Unstorable(f"the dump function for a {kind} raised {error!r}") from error
        if type(data) is type(value):
            raise Unstorable(f"the dump function for a {kind} returns another {kind}")
        name, body = self._name(type(value)), self.node(data)
        node = {"$": "registered", "c": name, "as": registration.name, "v": body}
        again = Reader().read(marked.as_text(node))
        if type(again) is not type(value):
            raise Unstorable(f"the load function makes a {type(again).__name__} of a {kind}")
        return node

    def _row(self, value: Any) -> Any:
        outer = self.open_rows
        self.open_rows = (*outer, id(value))
        try:
            return rows.node_of(value, self.node, self.open_rows)
        finally:
            self.open_rows = outer


_Method = Callable[[Writer, Any], Any]
_BY_TYPE: dict[type, _Method] = dict.fromkeys(scalars.WRITERS, Writer._scalar) | {
    datetime: Writer._time,
    time: Writer._time,
    tuple: Writer._tuple,
    re.Pattern: Writer._pattern,
    Results: Writer._results,
    marked.Marked: Writer._marked,
}
_BY_BASE: tuple[tuple[Any, _Method], ...] = (
    (_SECRETS, Writer._secret),
    (enum.Enum, Writer._member),
    (BaseModel, Writer._instance),
    (set | frozenset, Writer._set),
    (PurePath | UUID, Writer._by_text),
)


def _method_for(value: Any) -> _Method:
    for base, method in _BY_BASE:
        if isinstance(value, base):
            return method
    builtin = objects.base_of(type(value))
    if builtin in (None, tuple) and objects.fields_of(value) is not None:
        return Writer._instance
    if builtin or isinstance(value, Mapping | tzinfo):
        return Writer._subclass
    if rows.label_of(value):
        return Writer._row
    return Writer._iterator if isinstance(value, Iterator) else lambda self, v: self.unknown(v)
