"""A node's update to the state: to its record and back, with the same message ids on every pass."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    convert_to_messages,
    message_to_dict,
    messages_from_dict,
)
from langgraph.graph.message import add_messages
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel

_TAG = "langgraph"
_RANDOM_ID = re.compile("lc_[0-9a-f-]{36}")


def values_of(state: Any) -> dict[str, Any]:
    """The state as a dict, whether the graph holds it as a mapping, a model or a dataclass."""
    if isinstance(state, Mapping | BaseModel):
        return dict(state)
    if is_dataclass(state):
        return {each.name: getattr(state, each.name) for each in fields(state)}
    return {"input": state}


def dump(value: Any, state: Mapping[str, Any], key: object = None) -> Any:
    """A list that only extends one of the state is stored without that part.

    Else a node that returns the whole conversation would store it at every turn.
    """
    if isinstance(value, BaseMessage):
        return {_TAG: "message", **message_to_dict(value)}
    if isinstance(value, Command):
        parts = {"graph": value.graph, "update": value.update, "goto": value.goto}
        return {_TAG: "command", **dump(parts, state)}
    if isinstance(value, Send):
        return {_TAG: "send", "node": value.node, "arg": dump(value.arg, state)}
    if isinstance(value, Overwrite):
        return {_TAG: "overwrite", "value": dump(value.value, state, key)}
    if type(value) is dict:
        data = {name: dump(each, state, name) for name, each in value.items()}
        return {_TAG: "dict", "items": data} if _TAG in value else data
    if type(value) not in (list, tuple):
        return _copied(value)
    before = state.get(key) if isinstance(key, str) else None
    if type(value) is type(before) is list and before and _begins_with(value, before):
        return {_TAG: "more", "key": key, "items": dump(value[len(before) :], state)}
    return type(value)(dump(each, state) for each in value)


def _begins_with(value: list[Any], before: list[Any]) -> bool:
    return len(value) >= len(before) and all(map(_is_same, value, before))


def _is_same(value: Any, before: Any) -> bool:
    """Anything but a container is compared by identity, since `==` may be slow or fail."""
    if type(value) is type(before) is list:
        return len(value) == len(before) and _begins_with(value, before)
    if type(value) is type(before) is dict:
        return list(value) == list(before) and all(map(_is_same, value.values(), before.values()))
    return value == before if type(value) is type(before) is set else value is before


def _copied(value: Any) -> Any:
    if type(value) is list:
        return [_copied(each) for each in value]
    if type(value) is dict:
        return {key: _copied(each) for key, each in value.items()}
    return set(value) if type(value) is set else value


def snapshot(state: Any) -> dict[str, Any]:
    """The state's values as they are before a node runs, which may change them in place."""
    return {key: _copied(value) for key, value in values_of(state).items()}


def changed(values: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """The lists, dicts and sets among these values that are no longer as in the snapshot."""
    return {key: each for key, each in values.items() if not _is_same(each, before[key])}


def refill(values: Mapping[str, Any], contents: Mapping[str, Any]) -> None:
    """Give these lists, dicts and sets those contents, in place."""
    for key, content in contents.items():
        if type(container := values.get(key)) is list:
            container[:] = _copied(content)
        elif type(container) is dict or type(container) is set:
            container.clear()
            container.update(_copied(content))


def load(data: Any, state: Mapping[str, Any]) -> Any:
    if type(data) in (list, tuple):
        return type(data)(load(each, state) for each in data)
    if type(data) is not dict:
        return data
    match data.get(_TAG):
        case "message":
            return messages_from_dict([data])[0]
        case "command":
            return Command(
                **{name: load(data[name], state) for name in ("graph", "update", "goto")}
            )
        case "send":
            return Send(data["node"], load(data["arg"], state))
        case "overwrite":
            return Overwrite(load(data["value"], state))
        case "more":
            return [*_copied(state[data["key"]]), *load(data["items"], state)]
        case "dict":
            data = data["items"]
    return {name: load(each, state) for name, each in data.items()}


def message_keys(graph: Any) -> frozenset[str]:
    """The keys of the state whose reducer gives each new message a random id."""

    def adds_messages(channel: Any) -> bool:
        reducer = getattr(channel, "operator", None)
        reducer = getattr(reducer, "func", reducer)
        named = getattr(reducer, "__name__", "") == "add_messages"
        return reducer is add_messages or named or type(channel).__name__ == "TranscriptChannel"

    return frozenset(key for key, channel in graph.channels.items() if adds_messages(channel))


def with_ids(
    update: Any, keys: Collection[str], next_id: Callable[[], str], *, recorded: bool = True
) -> Any:
    """LangChain gives each message a random id, which lasts only if the message is `recorded`."""

    def named(value: Any) -> Any:
        if isinstance(value, Overwrite):
            return Overwrite(named(value.value))
        if value is None:
            return None
        given = value if isinstance(value, list) else [value]
        return [
            each if recorded and each is raw and each.id else with_id(each, next_id)
            for raw, each in zip(given, convert_to_messages(given), strict=True)
        ]

    def visit(part: Any) -> Any:
        if isinstance(part, Command):
            return replace(part, update=visit(part.update))
        if isinstance(part, list):
            return [visit(each) for each in part]
        if isinstance(part, BaseModel):
            return part.model_copy(update={key: named(v) for key, v in part if key in keys})
        if not isinstance(part, dict):
            return part
        return {key: named(each) if key in keys else each for key, each in part.items()}

    return visit(update)


def with_id(message: BaseMessage, next_id: Callable[[], str]) -> BaseMessage:
    is_chosen = message.id and not _RANDOM_ID.fullmatch(message.id)
    return message if is_chosen else message.model_copy(update={"id": next_id()})


def essence(value: Any) -> Any:
    """An input without the ids of its messages, which a workflow may make anew on each pass."""
    if isinstance(value, BaseMessage):
        return [value.type, value.content, getattr(value, "tool_calls", None)]
    if isinstance(value, dict):
        return {key: essence(each) for key, each in value.items()}
    return [essence(each) for each in value] if isinstance(value, list) else value


def gist(state: Any) -> Any:
    """What a person would take for an input's question, or a final state's answer."""
    values = values_of(state)
    if values.get("structured_response") is not None:
        return values["structured_response"]
    if not (messages := values.get("messages")):
        return essence(values)
    last = messages[-1] if isinstance(messages, list) else messages
    try:
        return str(convert_to_messages([last])[0].text)
    except (ValueError, NotImplementedError):
        return last
