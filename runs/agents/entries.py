"""One record of an agent, as a person reads it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ledger.common.text import clean
from runs.agents.names import OUTCOME
from runs.serialization.plain import readable, shown

READ = 50_000
"""How much of a stored value a page loads."""
SHOWN = 2000

_OUTCOMES = {
    "retry": ("Turned down", "idle"),
    "failed": ("Turned down", "idle"),
    "approval": ("Asked for approval", "review"),
    "deferred": ("Deferred", "idle"),
    "delegates": ("Called an agent", "idle"),
    "question": ("Asked a question", "review"),
}
_EFFECT_STATES = {
    "happened": ("Happened", "good"),
    "attempted": ("Under way", "busy"),
    "unknown": ("Unknown", "warn"),
    "not_happened": ("Did not happen", "idle"),
}


@dataclass
class Action:
    """A call of a tool."""

    tool: str
    arguments: str
    word: str = ""
    tone: str = ""
    result: str = ""
    reason: str = ""
    """Why a reviewer rejected it."""
    at: datetime | None = None
    seq: int = 0
    settled: bool = False
    """Whether the model has had its answer."""


@dataclass
class Turn:
    """A model call: the directions that it was given, and what it answered."""

    at: datetime
    seq: int
    said: str = ""
    tokens: int = 0
    directions: list[dict[str, Any]] = field(default_factory=list)
    calls: list[Action] = field(default_factory=list)
    is_turn = True


def turn(row: dict[str, Any]) -> Turn:
    record = parsed(row["head"])
    if not isinstance(record, dict) or not {"said", "response"} & record.keys():
        return Turn(row["at"], row["seq"], said=shown(record, SHOWN))
    if "said" not in record:
        return _turn_of_format_1(row, record)
    calls = [Action(tool, arguments) for tool, arguments in record["calls"]]
    return Turn(
        row["at"], row["seq"], record["said"], record["tokens"], record["directions"], calls
    )


def _turn_of_format_1(row: dict[str, Any], record: dict[str, Any]) -> Turn:
    """Stored format 1 has Pydantic AI's response alone."""
    parts = record["response"]["parts"]
    texts = [part["content"] for part in parts if part["part_kind"] == "text"]
    calls = [part for part in parts if part["part_kind"] == "tool-call"]
    outputs = [call for call in calls if record["tools"].get(call["tool_name"]) == "output"]
    texts += [listed(parsed(call["args"])) for call in outputs]
    return Turn(
        row["at"],
        row["seq"],
        clean("\n\n".join(texts), SHOWN),
        record["tokens"],
        record["directions"],
        [
            Action(call["tool_name"], listed(parsed(call["args"])))
            for call in calls
            if call["tool_name"] in record["tools"] and call not in outputs
        ],
    )


def step(tool: str, row: dict[str, Any]) -> Action:
    """A read-only tool's call, or any call whose arguments were refused."""
    result = parsed(row["head"])
    action = Action(tool, _arguments(row), "Read", "good", at=row["at"], seq=row["seq"])
    if row["name"].startswith("Arguments") and isinstance(result, dict):
        result = {OUTCOME: "retry", "message": result.get("refused")}
    return _ended(action, result)


def effect(tool: str, row: dict[str, Any]) -> Action:
    given = parsed(row["given"])
    arguments = listed(given["kwargs"] if isinstance(given, dict) else given)
    word, tone = ("Undone", "idle") if row["undone_at"] else _EFFECT_STATES[row["state"]]
    action = Action(tool, arguments, word, tone, at=row["at"], seq=row["seq"])
    return _ended(action, parsed(row["head"])) if row["state"] == "happened" else action


def refusal(tool: str, row: dict[str, Any]) -> Action:
    """A call that a reviewer rejected, and of which the model was told."""
    arguments, record = _arguments(row), parsed(row["head"])
    action = Action(tool, arguments, "Rejected", "idle", at=row["at"], seq=row["seq"], settled=True)
    action.reason = shown(record.get("reason", "") if isinstance(record, dict) else "", SHOWN)
    return action


def _arguments(row: dict[str, Any]) -> str:
    """A checkpoint has them first in a list. With `deps`, that list comes before their digest."""
    given = parsed(row["given"])
    while isinstance(given, list):
        given = given[0] if given else None
    return listed(parsed(given))


def _ended(action: Action, result: Any) -> Action:
    kind = result.get(OUTCOME) if isinstance(result, dict) else None
    if kind:
        action.word, action.tone = _OUTCOMES.get(kind, (action.word, action.tone))
        result = result.get("message", result.get("value"))
    action.result = "" if result is None else listed(result)
    action.settled = kind not in ("approval", "delegates", "question")
    return action


def parsed(text: Any) -> Any:
    """Stored text as data, or as it is if it was cut short."""
    try:
        return readable(text) if isinstance(text, str) else text
    except (json.JSONDecodeError, RecursionError):
        return text


def listed(value: Any) -> str:
    if isinstance(value, dict):
        value = " · ".join(f"{name}: {shown(each, SHOWN)}" for name, each in value.items())
    return shown("" if value is None else value, SHOWN)
