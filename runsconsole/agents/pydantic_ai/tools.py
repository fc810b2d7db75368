"""Records the calls of a Pydantic AI agent's tools."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic_ai import Agent, ModelRetry, RunContext, ToolDefinition
from pydantic_ai.durable_exec import durable_unit_scope, record_durable_unit
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from runs.system.event_loops import lent_thread
from runsconsole.agents import arguments, outcomes, schemas, tool_calls
from runsconsole.agents.pydantic_ai import results
from runsconsole.agents.session import Session

Execute = Callable[[RunContext[Any]], Awaitable[Any]]

_ACCEPT_ALL = SchemaValidator(core_schema.any_schema())


class Tools:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.gone: set[str] = set()
        """Tools that the latest response calls, and that have been removed since it was given."""
        self.gated: set[str] = set()
        """The ids of the calls for which Pydantic AI wants an approval."""
        self._checked: dict[tuple[str, str], tuple[Any, arguments.Checked]] = {}

    async def assume(self, ctx: RunContext[Any]) -> None:
        signatures = {
            name: partial(schemas.signature, tool.tool_def.parameters_json_schema)
            for name, tool in _offered(ctx).items()
        }
        await self._session.assume(ctx.run_step, signatures)

    def offered_among(self, ctx: RunContext[Any], response: ModelResponse) -> dict[str, str]:
        """The kind of each tool that a response calls and that exists."""
        tools, called = _offered(ctx), [call.tool_name for call in response.tool_calls]
        return {name: tools[name].tool_def.kind for name in called if name in tools}

    def expect(self, ctx: RunContext[Any], response: ModelResponse, kinds: dict[str, str]) -> None:
        """Let a response meet the tools that existed when it was given."""
        tools = _offered(ctx)
        self.gone, self.gated, self._checked = set(), set(), {}
        for name in {call.tool_name for call in response.tool_calls}:
            if name not in kinds:
                tools.pop(name, None)
            elif name not in tools and kinds[name] != "output":
                self.gone.add(name)
                tools[name] = ToolsetTool(
                    toolset=FunctionToolset(),
                    tool_def=ToolDefinition(name=name),
                    max_retries=ctx.run_step,
                    args_validator=_ACCEPT_ALL,
                )

    async def check(
        self, call: ToolCallPart, tool: ToolDefinition, given: Any, validate: arguments.Validate
    ) -> dict[str, Any]:
        # A call that waits for approval is validated twice, and some models reuse their ids.
        earlier, checked = self._checked.get((tool.name, call.tool_call_id), (None, None))
        if checked is None or earlier != call.args:
            reads = self._only_reads(tool)
            judge = partial(self._validate, tool, validate, reads)
            try:
                checked = await arguments.check(
                    self._session, call.tool_name, call.args, given, judge, only_reads=reads
                )
            except arguments.Misfit as misfit:
                raise _as_first_raised(misfit) from None
            self._checked[tool.name, call.tool_call_id] = call.args, checked
        return checked.recorded if checked.typed is None else checked.typed

    async def _validate(
        self, tool: ToolDefinition, validate: arguments.Validate, reads: bool, given: Any
    ) -> dict[str, Any]:
        if tool.name in self.gone:
            raise arguments.Misfit("This tool no longer exists.")
        try:
            typed = await validate(given)
        except ModelRetry as retry:
            raise arguments.Misfit(retry.message) from retry
        # Pydantic AI gives these to the tools of an MCP server, whose arguments it does not check.
        is_mcp = {"meta", "annotations"} <= (tool.metadata or {}).keys()
        if is_mcp and not reads and (why := schemas.misfit(tool.parameters_json_schema, typed)):
            raise arguments.Misfit(why)
        return typed

    def _only_reads(self, tool: ToolDefinition) -> bool:
        hint = tool.annotations and tool.annotations.read_only
        return self._session.policy.only_reads(tool.name, hint=hint, server=tool.toolset_id)

    async def call(
        self, ctx: RunContext[Any], tool: ToolDefinition, given: dict[str, Any], execute: Execute
    ) -> Any:
        call_id, executed = ctx.tool_call_id or "", False
        _, checked = self._checked.get((tool.name, call_id), (None, None))
        reads = checked.only_reads if checked else self._only_reads(tool)
        fits = not checked or checked.typed is not None
        # From `given`, as a hook may have changed the arguments since they were checked.
        exact = checked.recorded if checked and not fits else arguments.storable(given)

        async def attempt() -> Any:
            nonlocal executed
            if not fits:
                return outcomes.declined(arguments.CHANGED)
            executed, asides, thread = True, results.Asides(), lent_thread.get()
            trusted = tool.name in self._session.policy.harmless_errors
            assert thread is not None
            with durable_unit_scope(), Agent.using_thread_executor(thread):
                call = execute(asides.listen(ctx))
                ended = await results.record(call, writes=not reads, trust_errors=trusted)
            return asides.added_to(ended)

        call = tool_calls.ToolCall(tool.name, exact, reads, gated=call_id in self.gated)
        recorded = await tool_calls.make(self._session, call, attempt)
        record_durable_unit(executed=executed)
        await results.repeat_asides(ctx, recorded, emitted_already=executed)
        return results.replay(recorded)


def _as_first_raised(misfit: arguments.Misfit) -> BaseException:
    """Pydantic AI words a `ValidationError` for the model in its own way."""
    error = misfit.__cause__
    if isinstance(error, arguments.Misfit):
        error = error.__cause__
    return error or ModelRetry(str(misfit))


def _offered(ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
    assert ctx.tool_manager is not None
    assert ctx.tool_manager.tools is not None
    return ctx.tool_manager.tools
