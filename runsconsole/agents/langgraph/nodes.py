"""What stands in for each node and each router of a graph."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import (
    merge_configs,
    run_in_executor,
    var_child_runnable_config,
)
from langgraph.channels import BinaryOperatorAggregate
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command

from runs.serialization.errors import Unstorable
from runsconsole.agents import arguments, outcomes, tool_calls
from runsconsole.agents.langgraph import updates
from runsconsole.agents.langgraph.listener import Heard, WantsStreams, hearing
from runsconsole.agents.langgraph.walk import Walk, asking, question, walking
from runsconsole.agents.live import under_way
from runsconsole.agents.model_calls import DIRECTION, Turn, judged

if TYPE_CHECKING:
    from runs.agents.directions import Direction

Body = Callable[[Any, RunnableConfig], Awaitable[Any]]

_MODEL_NODES = ("langchain.agents.factory", "langgraph.prebuilt.chat_agent_executor")
_MIDDLEWARE, _PREBUILT = "langchain.agents.", "langgraph.prebuilt."
_DECORATED = "langchain.agents.middleware.types"
"""Where a user's function gets its wrapper, from `@before_model` and its like."""


class _Async(Runnable[Any, Any]):
    def __init__(self, name: str, body: Body) -> None:
        self.name, self._body = name, body

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:  # noqa: A002
        raise TypeError("A durable graph is run by DurableGraph.run.")

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:  # noqa: A002
        return await self._body(input, config or {})


class Node(_Async):
    def __init__(
        self, name: str, body: Body, keys: Collection[str], *, stops_before: bool, stops_after: bool
    ) -> None:
        async def run(state: Any, config: RunnableConfig) -> Any:
            session = walking.get().session
            if stops_before:
                await session.question(name, _GO_ON, f"The graph waits before {name}. Go on?")
            update = await body(state, config)
            if stops_after:
                await session.question(name, _GO_ON, f"The graph waits after {name}. Go on?")
            return updates.with_ids(update, keys, session.next_id)

        super().__init__(name, run)


_GO_ON = {"type": "boolean", "const": True}


def subgraph(graph: Any) -> Body:
    keys = updates.message_keys(graph)

    async def run(state: Any, config: RunnableConfig) -> Any:
        first = updates.with_ids(state, keys, walking.get().session.next_id)
        return await graph.ainvoke(first, config)

    return run


def router(name: str, path: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """A user's conditional edge is a step, since it may ask a model which way to go."""
    recorded = Recorded(name, path, (), {}, is_router=True)
    return _Async(name, recorded) if recorded.is_the_users else path


class Recorded:
    """A node that is one call: of the model, a step, or an effect."""

    def __init__(
        self,
        name: str,
        runnable: Runnable[Any, Any],
        keys: Collection[str],
        channels: Mapping[str, Any],
        *,
        is_router: bool = False,
    ) -> None:
        self._name, self._runnable, self._is_router = name, runnable, is_router
        function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
        module = getattr(function, "__module__", None) or ""
        is_model = isinstance(getattr(runnable, "bound", runnable), BaseLanguageModel)
        self._is_model = not is_router and (is_model or module in _MODEL_NODES)
        # A prebuilt node that comes here is a wrapped or derived ToolNode, whose tools may write.
        only_reads = (_MIDDLEWARE, _PREBUILT) if is_router else _MIDDLEWARE
        self._is_library = module.startswith(only_reads) and module != _DECORATED
        self.is_the_users = not (self._is_model or self._is_library)
        adds = isinstance(channels.get("messages"), BinaryOperatorAggregate)
        self._takes_directions = adds or "messages" in keys

    async def __call__(self, state: Any, config: RunnableConfig) -> Any:
        walk, before = walking.get(), updates.snapshot(state)
        told: list[Direction] = []

        async def call() -> Any:
            make = self._ask_model if self._is_model else self._call
            record, turn = await make(walk, partial(self._respond, state, before, config), before)
            if turn:
                told.extend(turn["directions"])
            return record

        record = await walk.answering(self._name, config, call)
        # In LangGraph, what a node changes in place stays changed. A resume must see that too.
        in_place = updates.load(outcomes.note(record, "in_place") or {}, before)
        updates.refill(updates.values_of(state), in_place)
        update = updates.load(outcomes.value_of(record), before)
        if not told:
            return update
        parts = update if isinstance(update, list) else [update]
        return [Command(update={"messages": _messages(told)}), *filter(None, parts)]

    async def _ask_model(
        self, walk: Walk, attempt: Callable[[Turn], Awaitable[Any]], state: dict[str, Any]
    ) -> tuple[Any, Any]:
        async def respond(turn: Turn) -> None:
            turn.kept["update"] = await attempt(turn)

        record = await walk.models.call(respond)
        return record["update"], record

    async def _call(
        self, walk: Walk, attempt: Callable[[Turn], Awaitable[Any]], state: dict[str, Any]
    ) -> tuple[Any, Any]:
        session = walk.session
        is_hook, reads = self._is_router or self._is_library, self._only_reads()

        async def run() -> Any:
            live, turn = under_way.get(), Turn()
            if live and self._takes_directions:
                turn.directions = await live.directions(walk.models.heard)
            if live:
                session.policy.check(session.tools)
            try:
                record = await attempt(turn)
            except Exception as error:
                raise (judged(error) if reads else error) from error.__cause__
            if not turn.replies:
                return record
            return outcomes.with_notes(record, turn=walk.models.record_of(turn))

        if is_hook:
            record = await tool_calls.hook(session, self._name, run)
        else:
            given = {"task": session.task.digest} if reads else self._arguments(state)
            call = tool_calls.ToolCall(
                self._name, given, reads, name=session.names.node(self._name)
            )
            call.timeout, call.budget = session.policy.model_timeout, session.budget
            record = await tool_calls.make(session, call, run)
        if turn := outcomes.note(record, "turn"):
            await walk.models.note(turn)
        return record, turn

    def _only_reads(self) -> bool:
        is_listed = walking.get().session.policy.only_reads(self._name)
        return is_listed or self._is_router or not self.is_the_users

    async def _respond(
        self, state: Any, before: dict[str, Any], config: RunnableConfig, turn: Turn
    ) -> Any:
        """If a stream fails the node has to start again, so one that may write asks for none."""
        streaming, directions = walking.get().session.policy.streaming, turn.directions

        async def plain() -> Any:
            turn.directions = directions
            asking.get().rewind()
            return await self._attempt(state, before, config, turn, Heard(turn.replies))

        if not (streaming.is_on and self._only_reads() and under_way.get()):
            return await plain()
        heard = Heard(turn.replies, asks_for_streams=True)
        wanting = merge_configs(config, RunnableConfig(callbacks=[WantsStreams()]))
        token = var_child_runnable_config.set(wanting)
        try:
            record = await self._attempt(state, before, wanting, turn, heard)
        except Exception:
            if not heard.stream_failed:
                raise
        else:
            # The node may have caught the stream's error, and made do with no response.
            if not heard.stream_failed:
                streaming.has_worked |= heard.streamed
                return record
        finally:
            var_child_runnable_config.reset(token)
        return await streaming.instead(plain)

    async def _attempt(
        self, state: Any, before: dict[str, Any], config: RunnableConfig, turn: Turn, heard: Heard
    ) -> Any:
        given, values = _messages(turn.directions), updates.values_of(state)
        # A node that sets keys of its input must find them as they were if it starts again.
        state = dict(state) if type(state) is dict else state
        if given and self._takes_directions and _is_the_users_turn(before.get("messages")):
            state = _with_messages(state, [*before["messages"], *given])
        token = hearing.set(heard)
        try:
            record = await self._update(state, before, config)
            if outcomes.kind(record) != "question" and (new := updates.changed(values, before)):
                record = outcomes.with_notes(record, in_place=updates.dump(new, before))
        finally:
            hearing.reset(token)
            updates.refill(values, {key: before[key] for key in updates.changed(values, before)})
        # A direction counts as heard only if the node has passed it to a model.
        prompts = [str(each.content) for prompt in heard.prompts for each in prompt if given]
        if not (given and any(given[-1].text in each for each in prompts)):
            turn.directions = []
        return record

    async def _update(self, state: Any, before: dict[str, Any], config: RunnableConfig) -> Any:
        try:
            return outcomes.returned(updates.dump(await self._invoke(state, config), before))
        except GraphInterrupt as interrupt:
            return question(interrupt, writes=not self._only_reads())
        except ParentCommand as raised:  # from a graph that the node has called
            return updates.dump(replace(raised.args[0], graph=None), before)

    async def _invoke(self, state: Any, config: RunnableConfig) -> Any:
        try:
            return await self._runnable.ainvoke(state, config)
        except NotImplementedError:
            if not self._is_model:
                raise
        # Middleware that is written as plain `def` works only in the sync form of the node.
        return await run_in_executor(None, self._runnable.invoke, state, config)

    def _arguments(self, state: dict[str, Any]) -> dict[str, Any]:
        """The state, with only the latest message of a conversation, and no client or handle."""
        given: dict[str, Any] = {}
        for key, value in state.items():
            last = value[-1] if isinstance(value, list) and value else None
            is_talk = isinstance(last, BaseMessage)
            kept = [{"role": last.type, "content": last.content}] if last and is_talk else value
            try:
                given |= arguments.storable({key: kept})
            except (Unstorable, ValueError):
                continue
        return given


def _messages(directions: "list[Direction]") -> list[HumanMessage]:
    return [HumanMessage(DIRECTION + d["text"], id=f"direction-{d['id']}") for d in directions]


def _is_the_users_turn(messages: Any) -> bool:
    """Nothing may come between a model's call of a tool and that tool's answer."""
    last = messages[-1] if messages else None
    return isinstance(messages, list) and not (isinstance(last, AIMessage) and last.tool_calls)


def _with_messages(state: Any, messages: list[Any]) -> Any:
    if isinstance(state, dict):
        return state | {"messages": messages}
    if hasattr(state, "model_copy"):
        return state.model_copy(update={"messages": messages})
    return replace(state, messages=messages)
