"""How a tool gets its idempotency key."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from runs.authoring.effects import Operation
from runs.authoring.errors import WorkflowMistake

current: ContextVar[Operation | None] = ContextVar("operation", default=None)


def operation() -> Operation:
    """Inside a tool that is an effect: this attempt, with its `key` and its deadline."""
    if op := current.get():
        return op
    raise WorkflowMistake("operation() works only in a durable agent's tool that is not read-only.")


async def pass_key(
    ctx: Any, call_tool: Callable[..., Awaitable[Any]], name: str, args: dict[str, Any]
) -> Any:
    """For `MCPToolset(process_tool_call=...)`: sends the key as `_meta.idempotency_key`."""
    op = current.get()
    return await call_tool(name, args, metadata={"idempotency_key": op.key} if op else None)
