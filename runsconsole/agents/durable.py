"""What every adapter's class has: its options, `effect`, and the frame around one conversation."""

import threading
from collections.abc import Awaitable, Callable, Iterable
from contextvars import copy_context
from importlib.util import find_spec
from typing import Any, TypedDict, TypeVar

from runs.agents.names import VALID, Names
from runs.authoring.context import Context
from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import WorkflowMistake
from runsconsole.agents.live import Live, under_way
from runsconsole.agents.policy import Policy, name_set
from runsconsole.agents.session import Session, Task, conversing
from runsconsole.agents.streaming import Streaming

R = TypeVar("R")


class Options(TypedDict, total=False):
    read_only: str | Iterable[str]
    trust_hints: bool | str | Iterable[str]
    budget: str
    model_timeout: float
    tool_timeout: float
    stream: bool


def require(module: str, framework: str, *, extra: str) -> None:
    if find_spec(module) is None:
        message = f'This adapter needs {framework}: pip install "runs-console[{extra}]"'
        raise ImportError(message, name=module)


class Durable:
    """Make it when its module is imported, so that any worker finds its lookups and undos.

    The agent itself is not changed. docs/agents.md has the options.
    """

    def __init__(
        self,
        name: str | None,
        *,
        read_only: str | Iterable[str] = (),
        trust_hints: bool | str | Iterable[str] = False,
        budget: str = "tokens",
        model_timeout: float = 600,
        tool_timeout: float = 60,
        stream: bool = True,
    ) -> None:
        if not name or not VALID.fullmatch(name):
            raise ValueError(
                "A durable agent needs a name of up to 40 letters, digits, spaces, dots and "
                f'dashes, by which its records are found: {type(self).__name__}(agent, "support").'
            )
        if model_timeout <= 0 or tool_timeout <= 0:
            raise ValueError("model_timeout and tool_timeout must be above 0.")
        self._policy = Policy(
            Names(name),
            read_only=name_set(read_only),
            trusted=trust_hints if isinstance(trust_hints, bool) else name_set(trust_hints),
            timeout=tool_timeout,
            model_timeout=model_timeout,
            budget=budget,
            streaming=Streaming(stream),
        )

    def effect(
        self, tool: str, label: str = "", *, optional: bool = False, **options: Any
    ) -> EffectDefinition[..., Any]:
        """Give a tool the options of `@effect`. The result has `.verify` and `.undo`.

        `trust_errors=True` says that an MCP tool's error results mean that it wrote nothing.
        """
        return self._policy.declare(tool, label, optional=optional, **options)

    def _converse(
        self, run: Context, task: Task, work: Callable[[Session], Awaitable[R]]
    ) -> tuple[Session, R]:
        """Record the goal, and run `work` on an event loop. The caller records the answer."""
        if not isinstance(run, Context):
            raise TypeError("The first argument is the workflow's context: agent.run(run, prompt).")
        Live.leave_for_an_agent()
        outer = conversing.get()
        if outer and outer.thread != threading.get_ident():
            raise WorkflowMistake("In an async tool, use `await agent.arun(run, prompt)`.")
        # A framework keeps its run in context variables, which an agent in its tool must not see.
        origin = outer.origin if outer else copy_context()
        budget = outer.budget if outer else self._policy.budget
        session = Session(run, self._policy, task, budget, origin)
        return session, origin.copy().run(session.converse, work)

    @staticmethod
    async def _from_tool(run_agent: Callable[[], R]) -> R:
        Live.leave_for_an_agent()
        if (outer := conversing.get()) is None or under_way.get():
            raise WorkflowMistake("arun is for an agent's async tool. In a workflow, use run.")
        return await outer.ask(run_agent)
