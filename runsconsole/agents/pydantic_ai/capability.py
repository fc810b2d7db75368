"""Plugs the recording of model and tool calls into Pydantic AI's hooks."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from runsconsole.agents.pydantic_ai.models import Models, RecordedModel
from runsconsole.agents.pydantic_ai.tools import Tools


@dataclass
class RecordedTools(WrapperToolset[Any]):
    calls: Tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await self.calls.call(
            ctx,
            tool.tool_def,
            tool_args,
            lambda given: self.wrapped.call_tool(name, tool_args, given, tool),
        )


class Recording(AbstractCapability[Any]):
    """Serves one pass over one conversation."""

    def __init__(self, models: Models, tools: Tools) -> None:
        self._models, self._tools = models, tools
        self._ctx: RunContext[Any] | None = None

    def get_ordering(self) -> CapabilityOrdering:
        # So that the tools which other capabilities add are recorded too.
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return RecordedTools(toolset, self._tools)

    def get_wrapper_model(self, model: Model) -> Model | None:
        return RecordedModel(model, self._models, self._ctx) if self._ctx else None

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        try:
            response: ModelResponse = await handler(request_context)
        except Exception as error:
            await self._models.stop_at(error)
            raise
        return response

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._ctx = ctx
        await self._tools.assume(ctx)
        return request_context

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> dict[str, Any]:
        return await self._tools.check(call, tool_def, args, handler)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        if tool_def.name in self._tools.gone:  # no toolset holds it, but its record may stand
            return await self._tools.call(ctx, tool_def, args, lambda _: handler(args))
        return await handler(args)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        """Lets each call through to its effect, which then waits for a reviewer."""
        if not requests.approvals:
            return None
        self._tools.gated.update(call.tool_call_id for call in requests.approvals)
        return requests.build_results(approve_all=True)
