"""A workflow's input: its keyword arguments, checked against their annotations."""

import inspect
import json
import typing
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from ledger.errors import Invalid
from runs.authoring.sensitive import marked_parameters
from runs.authoring.workflows import Workflow
from runs.serialization import marked
from runs.serialization.annotations import Declared, sparing_instances
from runs.serialization.codec import UNTYPED, fitted
from runs.serialization.errors import UnknownType, Unstorable, problems
from runs.serialization.reader import Reader, parse
from runs.serialization.writer import Tagged, Writer

MAX_INPUT_BYTES = 4 * 2**20
MAX_DEPTH = 100


class InputMismatch(Invalid):
    """An input fails its annotations. `found` has each fault's place and message, for a form."""

    def __init__(self, message: str, found: Iterable[tuple[tuple[int | str, ...], str]] = ()):
        super().__init__(message)
        self.found = list(found)

    @classmethod
    def of(cls, what: str, error: ValidationError) -> "InputMismatch":
        found = [(each["loc"], each["msg"]) for each in error.errors()]
        return cls(f"{what}: {problems(error)}.", found)


@lru_cache(maxsize=512)
def model_of(workflow: Workflow[Any], without: frozenset[str] = frozenset()) -> type[BaseModel]:
    """A model with a field per parameter, under its alias: any name may be a parameter's."""
    parameters = inspect.signature(workflow.fn).parameters
    fields: dict[str, Any] = {}
    for number, (name, declared) in enumerate(_declared(workflow).items()):
        if name not in without:
            given = parameters[name].default
            default = ... if given is inspect.Parameter.empty else given
            field = Field(default, alias=name, validate_default=True)
            fields[f"field_{number}"] = (declared.annotation, field)
    config = ConfigDict(
        extra="allow" if _takes_any(workflow) else "forbid", arbitrary_types_allowed=True
    )
    return create_model(workflow.name, __config__=config, **fields)


@lru_cache(maxsize=512)
def _declared(workflow: Workflow[Any]) -> dict[str, Declared]:
    parameters = list(inspect.signature(workflow.fn).parameters.values())[1:]
    names = getattr(inspect.unwrap(workflow.fn), "__globals__", {})
    return {
        each.name: Declared(_resolved(workflow, each, names))
        for each in parameters
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }


def _takes_any(workflow: Workflow[Any]) -> bool:
    parameters = inspect.signature(workflow.fn).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)


def _resolved(workflow: Workflow[Any], each: inspect.Parameter, names: dict[str, Any]) -> Any:
    if each.annotation is each.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"it": each.annotation}})
    try:
        return typing.get_type_hints(holder, names, {}, True)["it"]
    except NameError as error:
        raise Invalid(f"{workflow.name}: the type of {each.name} is unknown: {error}.") from None


def check(
    workflow: Workflow[Any], given: Mapping[str, Any], without: frozenset[str] = frozenset()
) -> dict[str, Any]:
    """The arguments to call the workflow with, defaults included, apart from those `without`."""
    if not isinstance(given, Mapping):
        raise Invalid(f"The input of {workflow.name} must be an object of named arguments.")
    model = model_of(workflow, without)
    try:
        checked = _validator(model).validate_python(dict(given))
    except ValidationError as error:
        raise InputMismatch.of(f"The input does not fit {workflow.name}", error) from None
    values = {name: getattr(checked, field) for field, name in _names(model)}
    return values | (checked.model_extra or {})


@lru_cache(maxsize=512)
def _names(model: type[BaseModel]) -> list[tuple[str, str]]:
    return [(name, field.alias or name) for name, field in model.model_fields.items()]


@lru_cache(maxsize=512)
def _validator(model: type[BaseModel]) -> Any:
    return sparing_instances(model.__pydantic_core_schema__) or model.__pydantic_validator__


def store(workflow: Workflow[Any], given: Mapping[str, Any], over: str = "") -> str:
    """Check an input and return its stored form. Defaults are fixed at the start of a run.

    `over` is a stored input, of which all is kept that is not given anew and that the code takes.
    """
    declared = _declared(workflow)
    settled, unchecked = _kept(workflow, over, given) if over else ({}, {})
    checked = check(workflow, unchecked | dict(given) if over else given, frozenset(settled))
    checked |= settled
    marks, nodes, writer = marked_names(workflow, checked, deep=False), {}, Writer(drains=True)
    try:
        for name in {**declared, **checked}:
            value = unchecked.get(name, checked[name])
            try:
                node = writer.node(marked.wrap({name: value}, marks)[name] if marks else value)
                is_checked = name in declared and name not in unchecked
                nodes[name] = declared[name].around(node) if is_checked else node
            except UnknownType:
                if name not in given:
                    raise
                # Only its annotation can make it: keep what was given, for each pass to check.
                nodes[name] = writer.node(marked.wrap(given, marked_names(workflow, [name]))[name])
        whole = {"$": "dict", "v": list(map(list, nodes.items()))} if "$" in nodes else nodes
        text = UNTYPED.dumps(Tagged(whole), named=True)
    except RecursionError:
        raise Invalid(f"The input of {workflow.name} is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"The input of {workflow.name} cannot be stored: {error}.") from None
    if len(text) > MAX_INPUT_BYTES:
        raise Invalid(f"The input is over the limit of {MAX_INPUT_BYTES >> 20} MB.")
    return text


def _kept(
    workflow: Workflow[Any], stored: str, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What stays of a stored input: the values that have passed their annotations, and the rest."""
    older = _read(workflow, stored)
    wanted = older.keys() if _takes_any(workflow) else older.keys() & _declared(workflow).keys()
    older = {name: each for name, each in older.items() if name in wanted - given.keys()}
    settled = _settled(workflow, older)
    return settled, {name: value for name, (value, _) in older.items() if name not in settled}


def load(workflow: Workflow[Any], stored: str) -> dict[str, Any]:
    """The arguments for a pass. What was checked at the start is not checked again."""
    if '"$"' not in stored:
        return check(workflow, parse(stored))
    found = _read(workflow, stored)
    settled = _settled(workflow, found)
    rest = {name: value for name, (value, _) in found.items() if name not in settled}
    values = check(workflow, rest, frozenset(settled))
    for name, value in rest.items():
        # Validation makes new sets, which have no order.
        if found[name][1].has_sets and values[name] == value:
            values[name] = value
    return values | settled


def _read(workflow: Workflow[Any], stored: str) -> dict[str, tuple[Any, Reader]]:
    nodes, declared, found = json.loads(stored), _declared(workflow), {}
    # A key named $ makes pairs of them.
    for name, node in nodes["v"] if "$" in nodes else nodes.items():
        reader = Reader(declared[name].classes if name in declared else ())
        try:
            found[name] = reader.read(marked.as_text(node)), reader
        except Exception as error:
            raise Invalid(f"The input {name} cannot be read: {problems(error)}.") from None
    return found


def _settled(workflow: Workflow[Any], found: dict[str, tuple[Any, Reader]]) -> dict[str, Any]:
    """Those that passed their annotations before they were stored."""
    declared, values = _declared(workflow), {}
    for name, (value, reader) in found.items():
        if name in declared and reader.shape is not None:
            try:
                values[name] = fitted(value, reader, declared[name], declared[name].types_alone)
            except Unstorable as error:
                raise Invalid(f"The input {name} does not fit {workflow.name}: {error}.") from None
    return values


def marked_names(
    workflow: Workflow[Any], names: Iterable[str], *, deep: bool = True
) -> frozenset[str]:
    """Those of these inputs that are marked or, with `deep`, have a marked field."""
    if not (marks := marked_parameters(workflow.fn, deep=deep)):
        return marks
    parameters = inspect.signature(workflow.fn).parameters
    rest = next((name for name, each in parameters.items() if each.kind is each.VAR_KEYWORD), "")
    return frozenset(name for name in names if (name if name in parameters else rest) in marks)


def parse_json(text: str, what: str) -> Any:
    """JSON from a person or a program, within the limits on size and nesting."""
    if len(text) > MAX_INPUT_BYTES:
        raise Invalid(f"{what} is over the limit of {MAX_INPUT_BYTES >> 20} MB.")
    too_deep = Invalid(f"{what} is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        value = json.loads(text, parse_float=_number, parse_constant=_no_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Invalid(f"{what} is not valid JSON: {error}.") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return value
    raise too_deep


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose digits of an amount."""
    exact = Decimal(text)
    return float(text) if Decimal(repr(float(text))) == exact else exact


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON number")
