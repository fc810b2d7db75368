"""Records the calls of an agent's tools."""

import asyncio
import copy
import json
from functools import lru_cache
from inspect import isawaitable
from typing import Any

from agents import (
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellTool,
    ToolOriginType,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
)
from agents.function_schema import function_schema
from agents.tool import (
    get_function_tool_origin,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from runs.authoring.errors import WorkflowMistake
from runsconsole.agents import arguments, mcp, outcomes, tool_calls
from runsconsole.agents.openai import runner, servers
from runsconsole.agents.session import Session

_RUN_HERE = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool)
_CONTENT = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


def recorded(session: Session, tool: Any, begin: runner.Begin) -> Any:
    """Tools that the provider runs are part of the model call, and stay as they are."""
    if isinstance(tool, _RUN_HERE) or (isinstance(tool, ShellTool) and tool.executor):
        raise WorkflowMistake(
            f"The calls of a {type(tool).__name__} cannot be recorded, and a resume would make "
            "them again. Offer it as a function tool."
        )
    if not isinstance(tool, FunctionTool):
        return tool
    twin = copy.copy(tool)
    twin.on_invoke_tool = _Tool(session, tool, begin)
    # A reviewer is asked at the call itself, whose time limit must not run on through a resume.
    twin.needs_approval, twin.timeout_seconds = False, None
    set_function_tool_failure_error_function(twin, None)
    return twin


class _Tool:
    def __init__(self, session: Session, tool: FunctionTool, begin: runner.Begin) -> None:
        self._session, self._tool, self._begin = session, tool, begin
        self._origin = get_function_tool_origin(tool)
        self._is_agent = bool(self._origin and self._origin.type == ToolOriginType.AGENT_AS_TOOL)

    async def __call__(self, context: ToolContext[Any], said: str) -> Any:
        session, tool = self._session, self._tool
        hint = getattr(tool.mcp_annotations, "read_only_hint", False)
        server = self._origin.mcp_server_name if self._origin else None
        reads = session.policy.only_reads(tool.name, hint=hint, server=server)
        reads |= self._is_agent and tool.name not in session.policy.effects
        try:
            given = json.loads(said or "{}")
        except ValueError:
            given = said
        schema = tool.params_json_schema
        validate = arguments.by_schema(_model_of(getattr(tool, "__wrapped__", None)) or schema)
        try:
            checked = await arguments.check(
                session, tool.name, said, given, validate, only_reads=reads, validates_again=True
            )
        except arguments.Misfit as misfit:
            return f"Error: {misfit}"

        async def attempt() -> Any:
            if checked.typed is None:
                return outcomes.declined(arguments.CHANGED)
            exact = json.dumps(outcomes.as_json(checked.raw))
            return await self._attempt(context, exact, writes=not checked.only_reads)

        gated = tool.needs_approval
        if callable(gated):
            asks = gated(context, outcomes.as_json(checked.recorded), context.tool_call_id)
            gated = await asks if isawaitable(asks) else asks
        call = tool_calls.ToolCall(
            tool.name, checked.recorded, checked.only_reads, bool(gated), self._is_agent
        )
        record = await tool_calls.make(session, call, attempt)
        if (objection := outcomes.objection(record)) is not None:
            return objection
        return outcomes.note(record, "shown") or outcomes.value_of(record)

    async def _attempt(self, context: ToolContext[Any], exact: str, *, writes: bool) -> Any:
        # By default the SDK tells the model to try again after any error, even a lost reply.
        tool = set_function_tool_failure_error_function(copy.copy(self._tool), None)
        errors: list[mcp.ToolError] = []
        servers.error_results.set(errors)
        runner.next_run.set(self._begin if self._is_agent else None)
        try:
            async with asyncio.timeout(None if self._is_agent else tool.timeout_seconds):
                value = await tool.on_invoke_tool(context, exact)
            if errors:
                raise errors[0]
        except Exception as error:
            return await self._failed(context, error, writes=writes and not self._is_agent)
        return _returned(value)

    async def _failed(self, context: ToolContext[Any], error: Exception, *, writes: bool) -> Any:
        is_result = error in (servers.error_results.get() or ())
        if writes and self._origin and self._origin.type == ToolOriginType.MCP:
            trusted = self._tool.name in self._session.policy.harmless_errors
            outcomes.check_nothing_written(error, trust_errors=trusted)
        if is_result:
            return outcomes.declined(str(error), "failed")
        if writes or outcomes.is_for_the_engine(error):
            raise error
        message = await maybe_invoke_function_tool_failure_error_function(
            function_tool=self._tool, context=context, error=error
        )
        if message is None:
            raise error
        return outcomes.declined(str(message), "failed")


def _returned(value: Any) -> Any:
    """A tool's result as data, with the text that the model would see if that differs."""
    try:
        data = outcomes.as_json(value)
    except PydanticSerializationError:
        return str(value)
    parts = value if isinstance(value, list | tuple) else [value]
    if str(data) == str(value) or all(isinstance(each, _CONTENT) for each in parts):
        return outcomes.returned(data)
    return outcomes.returned(data, shown=str(value))


@lru_cache(maxsize=1024)
def _model_of(function: Any) -> type[BaseModel] | None:
    """What `@function_tool` validates with."""
    if function is None:
        return None
    schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
    return schema.params_pydantic_model
