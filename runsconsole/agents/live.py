"""A step or an effect of an agent, while it is being made."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from runs.authoring.context import Context
from runs.authoring.errors import NotSent, WorkflowMistake
from runs.system.event_loops import AsyncCall, NotBegun, lent_thread
from runsconsole.agents import outcomes

if TYPE_CHECKING:
    from runs.agents.directions import Direction

R = TypeVar("R")

under_way: "ContextVar[Live | None]" = ContextVar("agent_call", default=None)


class _Delegating(BaseException):
    """Leaves a tool that calls a durable agent. No `except Exception` in the tool may hide it."""


class Live:
    """Made on the agent's loop, whose context variables the call gets. Run by the workflow."""

    def __init__(self, run: Context, agent: str, *, may_delegate: bool = False) -> None:
        from runs.agents.streams import Speech  # needs Django, which defining an agent does not

        self.context = copy_context()
        self.speech = Speech(run, agent)
        self.call = AsyncCall()
        self._run, self._loop = run, asyncio.get_running_loop()
        self._may_delegate, self._delegates = may_delegate, False
        self._thread = 0

    def run(self, work: Callable[[], Awaitable[Any]], seconds: float) -> Any:
        """Inside the step or effect: await `work`.

        Plain `def` code in it runs in this thread. In a pool it could outlive its time limit
        unseen, and write after the engine had taken the attempt for ended.
        """
        self.call, self._thread = AsyncCall(), threading.get_ident()

        async def in_call() -> Any:
            under_way.set(self)
            lent_thread.set(self.call)
            return await work()

        try:
            value = self.context.copy().run(self.call.run, in_call, seconds)
        except NotBegun as error:
            raise NotSent(str(error)) from None
        except (Exception, BaseExceptionGroup, _Delegating):
            self.speech.drop()
            if self._delegates:
                return outcomes.DELEGATES
            raise
        self.speech.flush(last=True)
        return outcomes.DELEGATES if self._delegates else value

    @staticmethod
    def leave_for_an_agent() -> None:
        """A step can hold no calls, so a tool that calls an agent is run again outside one."""
        if (live := under_way.get()) is None:
            return
        if not live._may_delegate:
            raise WorkflowMistake(
                "A tool that calls a durable agent runs again on each resume, so it must not "
                "write. List it in read_only, and give its writes to a tool of their own."
            )
        live._delegates = True
        raise _Delegating

    def say(self, text: str) -> None:
        """From any thread: the model has written this much more."""
        if not text:
            return
        is_first = self.speech.add(text)
        if threading.get_ident() == self._thread:  # A blocking model: no job would get its turn.
            self.speech.flush_if_due()
        elif is_first:
            flush = partial(self.call.hand_over, self.speech.flush)
            self._loop.call_soon_threadsafe(self._loop.call_later, self.speech.INTERVAL, flush)

    async def take_back(self) -> None:
        """What the model has written so far is no part of its response."""
        await asyncio.wrap_future(self.call.hand_over(self.speech.drop))

    async def directions(self, heard: int) -> "list[Direction]":
        """The directions that came after the one whose id is `heard`."""
        from runs.agents import calls

        job = self.call.hand_over(lambda: calls.directions_since(self._run, heard))
        return await asyncio.wrap_future(job)


def live() -> Live:
    """The call that this code is part of."""
    found = under_way.get()
    assert found is not None
    return found
