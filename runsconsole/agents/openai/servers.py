"""Connects to an agent's MCP servers, for which a workflow has no place of its own."""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context, ContextVar
from typing import Any

from agents.mcp import MCPServer

from runsconsole.agents import keys, mcp

error_results: ContextVar[list[mcp.ToolError] | None] = ContextVar("errors", default=None)
"""Collects the results with `isError`, which the SDK passes to the model like any other."""


class _Connection:
    """Runs share it, as the server object holds one session. A task of its own opens and closes
    it, since the SDK allows no other task to close it."""

    def __init__(self, server: MCPServer) -> None:
        self.users, self.unused = 0, asyncio.Event()
        self.opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._hold(server), context=Context())

    async def _hold(self, server: MCPServer) -> None:
        try:
            await server.connect()  # type: ignore[no-untyped-call]
            self.opened.set_result(None)
            await self.unused.wait()
        except Exception as error:
            self.opened.set_exception(error)
        finally:
            self.opened.cancel()
            await server.cleanup()  # type: ignore[no-untyped-call]


_connections: dict[int, _Connection] = {}


@asynccontextmanager
async def use(server: MCPServer) -> AsyncIterator[MCPServer]:
    """A view of the connected server, whose calls carry the idempotency key."""
    while (closing := _connections.get(id(server))) and closing.unused.is_set():
        await asyncio.wait([closing.task])
        if _connections.get(id(server)) is closing:
            del _connections[id(server)]
    if id(server) not in _connections and getattr(server, "session", None) is not None:
        yield _view_of(server)  # Its owner has connected it.
        return
    if (connection := _connections.get(id(server))) is None:
        connection = _connections[id(server)] = _Connection(server)
    connection.users += 1
    try:
        await asyncio.shield(connection.opened)
        yield _view_of(server)
    finally:
        connection.users -= 1
        if not connection.users:
            connection.unused.set()
            await asyncio.wait([connection.task])


def _view_of(server: MCPServer) -> MCPServer:
    view, once = copy.copy(server), copy.copy(server)
    vars(once)["max_retry_attempts"] = 0  # The SDK's own retry would send a write again.

    async def call_tool(name: str, arguments: Any, meta: dict[str, Any] | None = None) -> Any:
        if op := keys.current.get():
            meta = {"idempotency_key": op.key, **(meta or {})}
        result = await (once if op else server).call_tool(
            name, arguments, **({"meta": meta} if meta else {})
        )
        failed = getattr(result, "is_error", None) or getattr(result, "isError", None)
        if failed and (errors := error_results.get()) is not None:
            said = " ".join(getattr(part, "text", "") for part in result.content)
            errors.append(mcp.ToolError(said))
        return result

    vars(view)["call_tool"] = call_tool
    return view
