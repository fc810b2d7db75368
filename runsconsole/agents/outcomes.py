"""How a tool call ended, as data.

A plain return value is stored bare, so a lookup or an operator can supply one and an undo can read
it. Anything else is a dict marked with `OUTCOME`.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from runs.agents.names import OUTCOME
from runsconsole.agents import mcp
from runsconsole.effects.http.rules import RULES as HTTP_RULES
from runsconsole.effects.outcomes import DECLINED, HAPPENED, UNKNOWN, first_match
from runsconsole.effects.redaction import excerpt

DELEGATES = {OUTCOME: "delegates"}
_JSON: TypeAdapter[Any] = TypeAdapter(Any, config=ConfigDict(ser_json_bytes="base64"))
# By name, so that no client library need be installed.
_NO_ANSWER = {
    *("TimeoutError", "ConnectionError", "Timeout", "TransportError", "ClientConnectionError"),
    *("APIConnectionError", "ClosedResourceError", "BrokenResourceError", "OutcomeUnknown"),
}


def kind(recorded: Any) -> Any:
    return recorded.get(OUTCOME) if isinstance(recorded, dict) else None


def returned(value: Any, **notes: Any) -> Any:
    """A return value, with what else an adapter needs in order to replay the call."""
    return {OUTCOME: "value", "value": value, **notes} if notes or kind(value) else value


def with_notes(recorded: Any, **notes: Any) -> Any:
    return recorded | notes if kind(recorded) else returned(recorded, **notes)


def value_of(recorded: Any) -> Any:
    return recorded["value"] if kind(recorded) == "value" else recorded


def note(recorded: Any, name: str) -> Any:
    return recorded.get(name) if kind(recorded) else None


def declined(message: str, how: str = "retry") -> dict[str, str]:
    return {OUTCOME: how, "message": message}


def objection(recorded: Any) -> str | None:
    """What the model is told of a call that did not do what it asked."""
    told = kind(recorded) in ("retry", "failed", "refused")
    return str(recorded["message"]) if told else None


def as_json(value: Any) -> Any:
    return _JSON.dump_python(value, mode="json", by_alias=True)


def check_nothing_written(error: BaseException, *, trust_errors: bool) -> None:
    """Frameworks turn timeouts and MCP errors into "try again", which could repeat a write."""
    errors = list(_with_causes(error))
    if lost := next(filter(_is_no_verdict, errors), None):
        raise lost from None
    rule = mcp.rule_for(errors, trust_errors=trust_errors)
    if rule and rule.outcome is not DECLINED:
        doubt = " It may have taken effect." if rule.outcome is UNKNOWN else ""
        said = excerpt(str(error)).rstrip(".")
        raise rule.outcome.error(f"The call to the MCP server failed: {said}.{doubt}") from None


def is_for_the_engine(error: BaseException) -> bool:
    """Whether a read's error asks for a retry, a person or a credential, and not for the model."""
    from runs.engine import failures  # needs Django, which defining an agent does not

    return type(error).__module__.startswith("runs.") or failures.is_transient(error)


def _is_no_verdict(error: BaseException) -> bool:
    if _NO_ANSWER.intersection(each.__name__ for each in type(error).__mro__):
        return True
    status = getattr(getattr(error, "response", None), "status_code", None)
    return isinstance(status, int) and first_match(HTTP_RULES, status).outcome in (
        HAPPENED,
        UNKNOWN,
    )


def _with_causes(error: BaseException, depth: int = 10) -> Iterator[BaseException]:
    yield error
    for inner in (error.__cause__ or error.__context__, *getattr(error, "exceptions", ())):
        if inner is not None and depth:
            yield from _with_causes(inner, depth - 1)
