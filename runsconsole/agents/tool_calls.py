"""Each tool call is an effect, or a step if the tool only reads."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from runs.authoring.context import Context
from runs.authoring.effects import Operation
from runs.authoring.errors import Failed, NeedsApproval
from runs.authoring.steps import approval_given, approved, step
from runs.serialization.plain import shown
from runs.system.event_loops import lent_thread
from runsconsole.agents import keys, outcomes
from runsconsole.agents.live import Live
from runsconsole.agents.session import Session

Attempt = Callable[[], Awaitable[Any]]
"""Calls the tool, and returns how that ended in the form of `outcomes`."""

REFUSED = "A reviewer rejected this call, and it was not made. Their reason: "


@dataclass
class ToolCall:
    tool: str
    arguments: dict[str, Any]
    """What the ledger, a reviewer, a lookup and an undo see."""
    only_reads: bool
    gated: bool = False
    """The framework wants an approval for it."""
    delegates: bool = False
    """It is known to do nothing but run another agent."""
    name: str = ""
    """In the ledger, if it is no tool."""
    timeout: float | None = None
    budget: str = ""
    """The one that it counts against, if it may call a model."""

    @property
    def answers_a_model(self) -> bool:
        """Only then is there someone to tell of a reviewer's "no". Else it stops the run."""
        return not self.name


async def make(session: Session, call: ToolCall, attempt: Attempt) -> Any:
    """How the call ended: from its record, or else by `attempt`."""

    async def hand_on() -> Any:
        return outcomes.DELEGATES

    first = hand_on if call.delegates else attempt
    record = await (_read if call.only_reads else _write)(session, call, first)
    if outcomes.kind(record) != "delegates":
        return record
    # The other agent's calls are the workflow's own, so each pass goes through them.
    token = lent_thread.set(session.call)
    try:
        value = await attempt()
    finally:
        lent_thread.reset(token)
    return await session.step(session.names.result(call.tool), lambda _: value, call.arguments)


async def hook(session: Session, name: str, attempt: Attempt) -> Any:
    """Record code of the agent that is no tool, and only reads, such as a guardrail."""
    call = ToolCall(name, {"task": session.task.digest}, only_reads=True)
    call.name, call.timeout = session.names.hook(name), session.policy.model_timeout
    return await make(session, call, attempt)


async def _read(session: Session, call: ToolCall, attempt: Attempt) -> Any:
    live, limit = session.live(may_delegate=True), call.timeout or session.policy.timeout

    @step(timeout=limit)
    def read(given: Any) -> Any:
        if call.gated and not approved():
            raise NeedsApproval(f"The agent wants to call {call.tool} with {shown(given)}")
        live.context.run(approval_given.set, approved())
        return live.run(attempt, limit)

    def record(run: Context) -> Any:
        name = call.name or session.names.tool(call.tool)
        return run.resting_on().step(name, session.declared(read), call.arguments)

    return await session.ask(_recorded, session.run, call, live, record)


async def _write(session: Session, call: ToolCall, attempt: Attempt) -> Any:
    live = session.live()

    def send(op: Operation, /, **given: Any) -> Any:
        live.context.run(keys.current.set, op)
        return live.run(attempt, op.remaining)

    # Named by its tool and number, not by the model's id for it: after a restart or a replay
    # the model speaks anew, and the same write must meet its record.
    name = call.name or session.names.tool(call.tool)
    effect = session.policy.effect(call.tool, name, send, gated=call.gated)
    effect.bound = session.task.deps.digest

    def record(run: Context) -> Any:
        return run.effect(name, effect, **call.arguments)

    return await session.ask(_recorded, session.run, call, live, record)


def _recorded(run: Context, call: ToolCall, live: Live, record: Callable[[Context], Any]) -> Any:
    from runs.agents import calls  # needs Django, which defining an agent does not

    try:
        with calls.spending(run, call.budget):
            value = record(calls.declinable(run) if call.answers_a_model else run)
    except Failed as failed:
        if failed.kind != "declined" or not call.answers_a_model:
            raise
        return outcomes.declined(REFUSED + failed.reason, "refused")
    live.speech.finish()
    return value
