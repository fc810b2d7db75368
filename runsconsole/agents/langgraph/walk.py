"""What the nodes of a graph share during one pass, and how `interrupt()` reaches a person."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt

from runs.agents.names import OUTCOME
from runs.authoring.errors import WorkflowMistake
from runs.serialization.plain import shown
from runsconsole.agents import outcomes
from runsconsole.agents.model_calls import ModelCalls
from runsconsole.agents.session import SHOWN, Session


@dataclass
class Asker:
    """A node or a tool, which may call `interrupt()`."""

    config: RunnableConfig
    answers: list[Any] = field(default_factory=list)
    inner: set[UUID] = field(default_factory=set)
    """Its runs of a `@task` or a graph, which LangGraph would not repeat after a question."""
    asked_inside: bool = False

    @property
    def namespace(self) -> str:
        return str(self.config["configurable"]["checkpoint_ns"])

    def rewind(self) -> None:
        """It is about to start, so its first question gets the first answer."""
        _supply(self.config, self.answers)


asking: ContextVar[Asker] = ContextVar("asking")


class Walk:
    def __init__(self, session: Session) -> None:
        self.session, self.models = session, ModelCalls(session)

    async def answering(
        self, name: str, config: RunnableConfig, call: Callable[[], Awaitable[Any]]
    ) -> Any:
        """Make a call until it asks no more. As in LangGraph, it starts anew after each answer."""
        token = asking.set(asker := Asker(config))
        try:
            while True:
                asker.rewind()
                record = await call()
                _supply(config, [])  # A call that was only read back has used none of them.
                if outcomes.kind(record) != "question":
                    return record
                answer = await self.session.question(name, record["schema"], record["message"])
                asker.answers.append(answer)
        finally:
            asking.reset(token)


walking: ContextVar[Walk] = ContextVar("walk")


def question(interrupt: GraphInterrupt, *, writes: bool) -> dict[str, Any]:
    asked, asker = interrupt.args[0][0], asking.get()
    if asker.asked_inside:
        raise WorkflowMistake(
            "interrupt() was called in a task or a graph inside a node or a tool, where no answer "
            "can reach it. Add it to the graph as a node, or wrap it in a DurableGraph of its own."
        )
    if writes and asker.inner:
        raise WorkflowMistake(
            "interrupt() was called after a task or a graph, whose writes would be made again "
            "after the answer. Ask first, or give that work a node of its own."
        )
    schema = asked.response_schema if isinstance(asked.response_schema, dict) else {}
    return {OUTCOME: "question", "message": shown(asked.value, SHOWN), "schema": schema}


def _supply(config: RunnableConfig, answers: list[Any]) -> None:
    """Have `interrupt()` return these in turn.

    The public way, `Command(resume=...)`, starts a whole `ToolNode` anew, and so would make again
    the writes of the calls beside the one that asked.
    """
    pad = config["configurable"]["__pregel_scratchpad"]
    # It picks its answer by a counter that only rises.
    pad.resume[:] = [None] * (pad.interrupt_counter() + 1) + answers
