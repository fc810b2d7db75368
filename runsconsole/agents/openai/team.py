"""Recorded copies of an agent and of all that it hands off to, for one pass."""

import copy
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any, Self

from agents import Agent, GuardrailFunctionOutput, Handoff, Model, RunConfig, ToolExecutionConfig
from agents.mcp import MCPServer
from pydantic_core import PydanticSerializationError

from runsconsole.agents import outcomes, schemas, tool_calls
from runsconsole.agents.openai import servers, tools
from runsconsole.agents.openai.models import Conversation, RecordedModel, RecordedProvider
from runsconsole.agents.session import Session


class Team:
    def __init__(self, session: Session, first: Agent[Any]) -> None:
        self._session, self._first = session, first
        self._stack = AsyncExitStack()
        self._servers: dict[int, MCPServer] = {}
        self._turn = 0

    async def __aenter__(self) -> Self:
        """Learns every tool's name now, so that a misspelt declaration stops the first call."""
        async with AsyncExitStack() as stack:
            self._stack = stack
            for agent in _reachable(self._first, set()):
                self._session.tools.update(tool.name for tool in agent.tools)
                for server in agent.mcp_servers:
                    await self._connected(server)
                    if agent is not self._first and not callable(
                        getattr(server, "tool_filter", None)
                    ):
                        self._session.tools.update(each.name for each in await server.list_tools())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def begin(self, agent: Agent[Any], config: RunConfig) -> tuple[Agent[Any], RunConfig]:
        """Recorded copies for one run of the SDK: the workflow's, or that behind `as_tool()`."""
        conversation = Conversation(self._session)
        # Calls are numbered in order, which concurrent tools would not keep.
        one = replace(
            config.tool_execution or ToolExecutionConfig(), max_function_tool_concurrency=1
        )
        provider = RecordedProvider(config.model_provider, conversation)
        recorded = replace(config, tool_execution=one, model_provider=provider)
        if isinstance(config.model, Model):
            recorded.model = RecordedModel(config.model, conversation)
        for kind in ("input_guardrails", "output_guardrails"):
            if guardrails := getattr(config, kind):
                setattr(recorded, kind, list(map(self._guardrail, guardrails)))
        return self._copy(agent, conversation, {}), recorded

    def _copy(self, agent: Agent[Any], conversation: Conversation, made: dict[int, Any]) -> Any:
        agent = vars(agent).get("_original", agent)
        if id(agent) in made:
            return made[id(agent)]
        twin = made[id(agent)] = copy.copy(agent)
        vars(twin).update(_original=agent, get_all_tools=partial(self._tools, agent))
        if isinstance(agent.model, Model):
            vars(twin)["model"] = RecordedModel(agent.model, conversation)
        twin.input_guardrails = list(map(self._guardrail, agent.input_guardrails))
        twin.output_guardrails = list(map(self._guardrail, agent.output_guardrails))
        follow = partial(self._copy, conversation=conversation, made=made)
        twin.handoffs = [
            _handoff(each, follow) if isinstance(each, Handoff) else follow(each)
            for each in agent.handoffs
        ]
        return twin

    async def _tools(self, agent: Agent[Any], context: Any) -> list[Any]:
        connected = copy.copy(agent)
        connected.mcp_servers = [await self._connected(each) for each in agent.mcp_servers]
        offered = await connected.get_all_tools(context)
        self._turn += 1
        signatures = {
            tool.name: partial(schemas.signature, getattr(tool, "params_json_schema", {}))
            for tool in offered
        }
        await self._session.assume(self._turn, signatures)
        return [tools.recorded(self._session, tool, self.begin) for tool in offered]

    async def _connected(self, server: MCPServer) -> MCPServer:
        if id(server) not in self._servers:
            self._servers[id(server)] = await self._stack.enter_async_context(servers.use(server))
        return self._servers[id(server)]

    def _guardrail(self, guardrail: Any) -> Any:
        """A guardrail often asks a model of its own, so its verdict is recorded."""
        original = vars(guardrail).get("_original", guardrail)

        async def judge(*arguments: Any) -> GuardrailFunctionOutput:
            async def attempt() -> Any:
                verdict = original.guardrail_function(*arguments)
                verdict = await verdict if isawaitable(verdict) else verdict
                try:
                    info = outcomes.as_json(verdict.output_info)
                except PydanticSerializationError:
                    info = str(verdict.output_info)
                return {"tripped": verdict.tripwire_triggered, "info": info}

            record = await tool_calls.hook(self._session, original.get_name(), attempt)
            return GuardrailFunctionOutput(record["info"], record["tripped"])

        recorded = replace(original, guardrail_function=judge, name=original.get_name())
        if hasattr(recorded, "run_in_parallel"):
            recorded.run_in_parallel = False
        recorded._original = original
        return recorded


def _handoff(handoff: Handoff[Any, Any], follow: Any) -> Handoff[Any, Any]:
    async def invoke(context: Any, arguments: str) -> Any:
        return follow(await handoff.on_invoke_handoff(context, arguments))

    return replace(handoff, on_invoke_handoff=invoke)


def _reachable(agent: Any, seen: set[int]) -> Iterator[Agent[Any]]:
    """The SDK keeps the agent behind a handoff or a tool in private. Without it, only the check of
    the declared tools would miss that agent."""
    if not isinstance(agent, Agent) or id(agent) in seen:
        return
    seen.add(id(agent))
    yield agent
    for each in agent.handoffs:
        reference = getattr(each, "_agent_ref", None)
        yield from _reachable(reference() if reference else each, seen)
    for tool in agent.tools:
        yield from _reachable(getattr(tool, "_agent_instance", None), seen)
