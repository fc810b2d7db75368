"""One pass over one conversation. It joins the agent, on an event loop, to a workflow's thread.

That thread starts the agent, and then does the jobs that the agent hands back. A pause is
therefore raised in the workflow's own thread, where no task group can wrap it and no hook can
catch it. The agent is only cancelled.
"""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar
from uuid import UUID, uuid4, uuid5

from ledger.common import clock
from runs.agents.names import Names
from runs.authoring import closures
from runs.authoring.context import Context
from runs.authoring.errors import WorkflowMistake
from runs.serialization.plain import shown
from runs.system.event_loops import AsyncCall
from runsconsole.agents.deps import Deps
from runsconsole.agents.live import Live, under_way
from runsconsole.agents.policy import Policy

R = TypeVar("R")

SHOWN = 4000

conversing: "contextvars.ContextVar[Session | None]" = contextvars.ContextVar(
    "conversation", default=None
)


class Task(NamedTuple):
    goal: Any
    """What the run's page shows."""
    digest: str
    """Of the prompt and the given history, without their timestamps and ids."""
    deps: Deps


def current_run() -> Context:
    """Inside a durable agent's tool: the context to give to another durable agent."""
    if session := conversing.get():
        return session.run
    raise WorkflowMistake("current_run() works only in a durable agent's tool.")


class Session:
    id: UUID
    """The same on every pass, as `started` is. The ids of messages follow from it."""
    started: datetime

    def __init__(
        self, run: Context, policy: Policy, task: Task, budget: str, origin: contextvars.Context
    ) -> None:
        self.run, self.policy, self.task, self.budget = run, policy, task, budget
        self.origin = origin
        """The context variables of the workflow, before any framework set its own."""
        self.tools: set[str] = set()
        """The names of those that the agent is known to have."""
        self.call, self.thread = AsyncCall(), threading.get_ident()
        self._assumed: set[str] = set()
        self._ids = count(1)

    @property
    def names(self) -> Names:
        return self.policy.names

    def converse(self, work: "Callable[[Session], Awaitable[R]]") -> R:
        from runs.agents import calls  # needs Django, which defining an agent does not

        def begin(_: str) -> Any:
            goal = shown(self.task.goal or "", SHOWN)
            return {"text": goal, "id": str(uuid4()), "at": clock.now().isoformat()}

        closures.declare(begin, bound=None, carries=False)
        start = self.run.resting_on().step(self.names.goal, begin, self.task.digest)
        if isinstance(start, dict):
            self.id, self.started = UUID(start["id"]), datetime.fromisoformat(start["at"])
        else:  # Stored format 1 has the text alone.
            self.id = uuid5(UUID(self.run.id), self.task.digest)
            self.started = calls.created_at(self.run)
        conversing.set(self)
        return self.call.run(lambda: work(self))

    def answer(self, output: R) -> R:
        """Record the agent's output, and return it as it was first given."""
        from runs.serialization.codec import UNTYPED
        from runs.serialization.errors import Unstorable

        def keep(_: str) -> Any:
            record = {"text": shown(output, SHOWN)}
            try:
                UNTYPED.loads(UNTYPED.dumps(output))
            except Unstorable:
                return record
            return record | {"output": output}

        closures.declare(keep, bound=self.task.deps.digest, carries=self.task.deps.opaque)
        record = self.run.resting_on().step(self.names.answer, keep, self.task.digest)
        kept: R = record.get("output", output) if isinstance(record, dict) else output
        return kept

    def next_id(self) -> str:
        return str(uuid5(self.id, str(next(self._ids))))

    async def ask(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        """From the loop: have the workflow's thread call `fn`."""
        if under_way.get():
            raise WorkflowMistake("A tool of a durable agent cannot call that agent's other tools.")
        return await asyncio.wrap_future(self.call.hand_over(partial(fn, *args, **kwargs)))

    def live(self, *, may_delegate: bool = False) -> Live:
        return Live(self.run, self.names.agent, may_delegate=may_delegate)

    def declared(self, fn: Callable[..., R]) -> Callable[..., R]:
        """A step's function, which depends on the agent's `deps` and on nothing else unseen."""
        return closures.declare(fn, bound=self.task.deps.digest, carries=self.task.deps.opaque)

    async def step(self, name: str, fn: Callable[..., Any], /, *args: Any) -> Any:
        """A step that rests on no assumption: what was said stays said when the tools drift."""
        return await self.ask(self.run.resting_on().step, name, self.declared(fn), *args)

    async def assume(self, turn: int, signatures: Mapping[str, Callable[[], str]]) -> None:
        """Record the schemas of the tools that are offered for the first time."""
        new = {name: of() for name, of in signatures.items() if name not in self._assumed}
        self._assumed.update(new)
        self.tools.update(new)
        if new or turn <= 1:
            name, until = self.names.tools(turn), self.names.answer
            await self.ask(self.run.assume, name, lambda: new, until=until)

    async def question(self, name: str, schema: Any, prompt: str) -> Any:
        ask = self.run.resting_on().ask
        return await self.ask(ask, self.names.question(name), schema, prompt=prompt)
