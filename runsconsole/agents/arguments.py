"""A tool call's arguments, checked once and recorded.

A resumed conversation must take the turns that it took, whatever the tool's schema says by now.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from runs.serialization import tagged
from runs.serialization.codec import problems
from runs.serialization.plain import canonical
from runsconsole.agents import schemas
from runsconsole.agents.session import Session

Validate = Callable[[Any], Awaitable[dict[str, Any]]]

CHANGED = "This tool has changed since you called it, and the call was not made."
_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class Misfit(Exception):
    """The arguments do not fit the tool. The model is told why."""


@dataclass
class Checked:
    only_reads: bool
    recorded: dict[str, Any]
    """What the ledger, a reviewer, a lookup and an undo see."""
    typed: dict[str, Any] | None
    """The same, as the tool takes them. None if the tool has changed and no longer does."""
    raw: Any = None
    """What gives `typed` when the tool validates it again."""


async def check(
    session: Session,
    tool: str,
    said: Any,
    given: Any,
    validate: Validate,
    *,
    only_reads: bool,
    validates_again: bool = False,
) -> Checked:
    """Raises `Misfit` if the arguments did not fit when they were recorded.

    `said` are the model's own words, and `given` what hooks have made of them. With
    `validates_again`, the tool takes raw arguments, and validates them itself.
    """
    typed, error = await _attempt(validate, given)

    def verdict(arguments: Any) -> Any:
        if typed is None:
            return {"refused": _reason(error)}
        return {"arguments": storable(typed), "only_reads": only_reads}

    record = await session.step(session.names.arguments(tool), verdict, said)
    if "refused" in record:
        raise Misfit(record["refused"]) from error
    recorded, raw = record["arguments"], given
    # A default may be made anew each time, so the recorded one has to be passed.
    if validates_again or not same(typed, recorded):
        again, _ = await _attempt(validate, recorded)
        if same(again, recorded):
            typed, raw = again, recorded
    fits = same(typed, recorded) and (only_reads or not record["only_reads"])
    return Checked(record["only_reads"], recorded, typed if fits else None, raw)


def by_schema(schema: type[BaseModel] | dict[str, Any] | None) -> Validate:
    """Validates against a model or a JSON schema. `None` stands for a tool that is gone."""

    async def validate(given: Any) -> dict[str, Any]:
        if schema is None:
            raise Misfit("There is no such tool.")
        if not isinstance(given, dict):
            raise Misfit("The arguments must be a JSON object.")
        if isinstance(schema, type):
            return dict(schema.model_validate(given))
        if why := schemas.misfit(schema, given):
            raise Misfit(why)
        return given

    return validate


async def _attempt(
    validate: Validate, given: Any
) -> tuple[dict[str, Any] | None, Exception | None]:
    try:
        return await validate(given), None
    except (ValidationError, Misfit) as error:
        return None, error


def _reason(error: Exception | None) -> str:
    return str(error) if isinstance(error, Misfit) else problems(error or ValueError())


def same(typed: dict[str, Any] | None, recorded: dict[str, Any]) -> bool:
    return typed is not None and canonical(storable(typed)) == canonical(recorded)


def storable(typed: dict[str, Any]) -> dict[str, Any]:
    """Models become dicts, so that a record does not change when its class does."""
    return {name: _storable(value) for name, value in typed.items()}


def _storable(value: Any) -> Any:
    data = _ANY.dump_python(value, by_alias=True)
    try:
        return tagged.loads(tagged.dumps(data))
    except tagged.UnknownType:
        return _ANY.dump_python(value, mode="json", by_alias=True)
