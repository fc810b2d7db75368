"""What a Pydantic AI tool returned, raised, emitted and enqueued, to its record and back."""

import copy
from collections.abc import Awaitable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import Discriminator, TypeAdapter
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    RunContext,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.messages import (
    CapabilityEvent,
    CustomEvent,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    tool_return_content_ta,
)
from pydantic_ai.run import PendingMessage  # type: ignore[attr-defined]
from pydantic_core import PydanticSerializationError, to_jsonable_python

from runs.agents.names import OUTCOME
from runsconsole.agents import outcomes

_RICH: TypeAdapter[ToolReturn[Any]] = TypeAdapter(ToolReturn)


async def record(call: Awaitable[Any], *, writes: bool, trust_errors: bool = False) -> Any:
    try:
        return _returned(await call)
    except (ModelRetry, ToolFailed) as error:
        if writes:
            outcomes.check_nothing_written(error, trust_errors=trust_errors)
        how = "retry" if isinstance(error, ModelRetry) else "failed"
        return outcomes.declined(error.message, how)
    except ApprovalRequired as asked:
        return {OUTCOME: "approval", "metadata": to_jsonable_python(asked.metadata)}
    except CallDeferred as deferred:
        return {OUTCOME: "deferred", "metadata": to_jsonable_python(deferred.metadata)}


def replay(recorded: Any) -> Any:
    """Return or raise what the tool did."""
    match outcomes.kind(recorded):
        case "retry":
            raise ModelRetry(recorded["message"])
        case "failed" | "refused":
            raise ToolFailed(recorded["message"])
        case "approval":
            raise ApprovalRequired(recorded["metadata"])
        case "deferred":
            raise CallDeferred(recorded["metadata"])
        case "rich":
            return _RICH.validate_python(recorded["value"])
    return tool_return_content_ta.validate_python(outcomes.as_json(outcomes.value_of(recorded)))


def _returned(value: Any) -> Any:
    try:
        data = outcomes.as_json(value)
    except PydanticSerializationError:
        return value  # the engine says that it cannot be kept; a write has still happened
    if isinstance(value, ToolReturn):
        return {OUTCOME: "rich", "value": data}
    return outcomes.returned(data)


@dataclass
class Asides:
    """What one call of a tool gave to its run, beside its result."""

    emitted: list[Any] = field(default_factory=list)
    enqueued: list[dict[str, Any]] = field(default_factory=list)

    def listen(self, ctx: RunContext[Any]) -> RunContext[Any]:
        """The context to call the tool with."""
        _asides.set(self)
        listening = copy.copy(ctx)
        listening.__class__ = _Listening
        return listening

    def added_to(self, recorded: Any) -> Any:
        notes = {name: noted for name, noted in vars(self).items() if noted}
        return outcomes.with_notes(recorded, **notes) if notes else recorded


_asides: ContextVar[Asides] = ContextVar("asides")


class _Listening(RunContext[Any]):
    """A subclass, since toolsets hand on copies of the context."""

    async def emit(self, event: Any, /) -> Any:
        sent = await super().emit(event)
        _asides.get().emitted.append(_events().dump_python(event, mode="json"))
        return sent

    def enqueue(self, *content: Any, **options: Any) -> str | None:
        """Held back until the call is recorded, so that each pass enqueues the same."""
        if (pending := PendingMessage.from_content(*content, **options)) is None:
            return None
        whole = any(isinstance(each, ModelRequest | ModelResponse) for each in content)
        messages = ModelMessagesTypeAdapter.dump_python(pending.messages, mode="json")
        _asides.get().enqueued.append({"messages": messages, "whole": whole, "options": options})
        return pending.enqueue_id


async def repeat_asides(ctx: RunContext[Any], recorded: Any, *, emitted_already: bool) -> None:
    for event in () if emitted_already else outcomes.note(recorded, "emitted") or ():
        await ctx.emit(_events().validate_python(event))
    for each in outcomes.note(recorded, "enqueued") or ():
        messages = ModelMessagesTypeAdapter.validate_python(each["messages"])
        content: Any = messages if each["whole"] else messages[0].parts
        ctx.enqueue(*content, **each["options"])


@cache
def _events_of(_known: int) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[CustomEvent | CapabilityEvent, Discriminator("event_kind")])


def _events() -> TypeAdapter[Any]:
    """An adapter knows only the kinds of event that were defined before it."""
    return _events_of(len(CustomEvent.__subclasses__()) + len(CapabilityEvent.__subclasses__()))
