"""Stands in for a `ToolNode`, so that each call of a tool has a record of its own."""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from runsconsole.agents import arguments, outcomes, schemas, tool_calls
from runsconsole.agents.langgraph import updates
from runsconsole.agents.langgraph.threads import in_own_thread
from runsconsole.agents.langgraph.walk import Walk, question, walking

Execute = Callable[[ToolCallRequest], Awaitable[Any]]

_one_at_a_time: ContextVar[asyncio.Lock] = ContextVar("one_at_a_time")
_NOTHING: Any = object()


class Tools:
    def __init__(self, node: ToolNode) -> None:
        # A ToolNode does not tell its options in public, and can be given no wrapper once made.
        self._wrap, self._awrap = node._wrap_tool_call, node._awrap_tool_call
        self._node = ToolNode(
            list(node.tools_by_name.values()),
            name=node.name or "tools",
            tags=list(node.tags or ()),
            handle_tool_errors=node._handle_tool_errors,
            messages_key=node._messages_key,
            awrap_tool_call=self._around,
        )

    @staticmethod
    def can_take(node: object) -> bool:
        return type(node) is ToolNode

    def signatures(self) -> Iterator[tuple[str, Callable[[], str]]]:
        for name, tool in self._node.tools_by_name.items():
            yield name, lambda tool=tool: schemas.signature(_json_schema(tool))  # type: ignore[misc]

    async def __call__(self, state: Any, config: RunnableConfig) -> Any:
        _one_at_a_time.set(asyncio.Lock())
        return await self._node.ainvoke(state, config)

    async def _around(self, request: ToolCallRequest, execute: Execute) -> Any:
        """The user's middleware runs on each pass, around the recorded call."""
        walk, made = walking.get(), list[Any]()

        async def wrapped() -> Any:
            earlier = list(made)

            async def inner(request: ToolCallRequest) -> Any:
                if earlier:  # The middleware asked a question after this call, and starts anew.
                    return earlier.pop(0)
                made.append(await _call(walk, request, execute))
                return made[-1]

            try:
                return await self._middleware(request, inner)
            except GraphInterrupt as interrupt:
                return question(interrupt, writes=False)

        async with _one_at_a_time.get():
            made_by = request.tool_call["name"]
            answer = await walk.answering(made_by, request.runtime.config, wrapped)
            is_message = isinstance(answer, ToolMessage)
            return updates.with_id(answer, walk.session.next_id) if is_message else answer

    async def _middleware(self, request: ToolCallRequest, inner: Execute) -> Any:
        if wrap := self._wrap:
            try:
                return await in_own_thread(
                    lambda wait: wrap(request, lambda each: wait(inner(each)))  # type: ignore[arg-type]
                )
            except NotImplementedError:  # It has only an async form.
                if not self._awrap:
                    raise
        return await (self._awrap(request, inner) if self._awrap else inner(request))


async def _call(walk: Walk, request: ToolCallRequest, execute: Execute) -> Any:
    session, tool, asked = walk.session, request.tool, request.tool_call
    name = asked["name"]
    about = ((tool and tool.metadata) or {}).get("mcp") or {}
    hint = about.get("tool", {}).get("annotations", {}).get("read_only_hint")
    reads = session.policy.only_reads(name, hint=hint, server=about.get("server", {}).get("name"))
    validate, given = arguments.by_schema(_schema(tool) if tool else None), asked["args"]
    try:
        checked = await arguments.check(
            session, name, given, given, validate, only_reads=reads, validates_again=True
        )
    except arguments.Misfit as misfit:
        return _message(request, outcomes.declined(f"Error: {misfit}"))

    async def attempt() -> Any:
        if tool is None or checked.typed is None:
            return outcomes.declined(arguments.CHANGED)
        watch = _Watch(tool, trust_errors=name in session.policy.harmless_errors)
        exact = request.override(tool=watch.tool, tool_call={**asked, "args": checked.raw})
        return await watch.record(execute(exact), writes=not checked.only_reads)

    call = tool_calls.ToolCall(name, checked.recorded, checked.only_reads)
    make = functools.partial(tool_calls.make, session, call, attempt)
    return _message(request, await walk.answering(name, request.runtime.config, make))


class _Watch(BaseCallbackHandler):
    """Sees what a tool itself returns or raises, before that is worded for the model."""

    run_inline = True

    def __init__(self, tool: BaseTool, *, trust_errors: bool) -> None:
        self._handler, self._trust_errors = tool.handle_tool_error, trust_errors
        self._error: BaseException | None = None
        self._value: Any = _NOTHING
        handlers = getattr(tool.callbacks, "handlers", tool.callbacks) or ()
        changes: dict[str, Any] = {
            "callbacks": [*handlers, self],  # type: ignore[misc]
            "handle_tool_error": self._handle,
            "handle_validation_error": False,
        }
        if func := getattr(tool, "func", None):
            changes["func"] = functools.wraps(func)(lambda *a, **k: self._keep(func(*a, **k)))
        if coroutine := getattr(tool, "coroutine", None):

            @functools.wraps(coroutine)
            async def watched(*args: Any, **kwargs: Any) -> Any:
                return self._keep(await coroutine(*args, **kwargs))

            changes["coroutine"] = watched
        self.tool = tool.model_copy(update=changes)

    def _keep(self, value: Any) -> Any:
        self._value = value
        return value

    def _handle(self, error: ToolException) -> Any:
        self._error = error
        if callable(self._handler):
            return self._handler(error)
        return self._handler if isinstance(self._handler, str) else str(error)

    def on_tool_error(self, error: BaseException, **_: Any) -> None:
        self._error = error

    async def record(self, call: Awaitable[Any], *, writes: bool) -> Any:
        try:
            output = await call
        except GraphInterrupt as interrupt:
            return question(interrupt, writes=writes)
        except ParentCommand as raised:
            output, self._error = raised.args[0], None
        except Exception as error:
            raise self._error or error from None
        if self._error is None:
            return self._returned(output)
        if not isinstance(self._error, ToolException):
            if writes or outcomes.is_for_the_engine(self._error):
                raise self._error
        elif writes:
            outcomes.check_nothing_written(self._error, trust_errors=self._trust_errors)
        return outcomes.declined(str(output.text), "failed")

    def _returned(self, output: Any) -> Any:
        """The tool's own value, for an undo; and its message, unless that follows from it."""
        is_message = isinstance(output, ToolMessage)
        try:
            own = self._value is not _NOTHING and is_message and output.artifact is None
            value = outcomes.as_json(self._value if own else output.content if is_message else None)
        except PydanticSerializationError:
            value = output.content
        is_plain = is_message and output.artifact is None and output.status == "success"
        if is_plain and output.content == _content(value):
            return outcomes.returned(value)
        return outcomes.returned(value, output=updates.dump(output, {}))


def _message(request: ToolCallRequest, record: Any) -> Any:
    call = request.tool_call
    about: dict[str, Any] = {"name": call["name"], "tool_call_id": call["id"]}
    if (objection := outcomes.objection(record)) is not None:
        return ToolMessage(objection, status="error", **about)
    if (stored := outcomes.note(record, "output")) is None:
        return ToolMessage(_content(outcomes.as_json(outcomes.value_of(record))), **about)
    return updates.load(_answering(stored, call["id"]), {})


def _answering(stored: Any, call_id: str | None) -> Any:
    """Put the call's present id into a recorded answer. A restart or a replay changes that id."""
    if isinstance(stored, list):
        return [_answering(each, call_id) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if stored.get("type") == "tool" and "data" in stored:
        return stored | {"data": stored["data"] | {"tool_call_id": call_id}}
    is_handoff = stored.get("graph")  # It may carry the whole conversation, and its older answers.
    return stored if is_handoff else {key: _answering(v, call_id) for key, v in stored.items()}


def _content(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _schema(tool: BaseTool) -> type[BaseModel] | dict[str, Any]:
    """The schema of the arguments that the model gives, without those that are injected."""
    schema = tool.tool_call_schema
    is_usable = isinstance(schema, dict) or issubclass(schema, BaseModel)
    return schema if is_usable else {"type": "object"}  # type: ignore[return-value]


def _json_schema(tool: BaseTool) -> dict[str, Any]:
    schema = _schema(tool)
    return schema if isinstance(schema, dict) else schema.model_json_schema()
