"""Begins a new run that inherits the old one's writes and keys, and so repeats none."""

from approvals.models import Approval
from ledger.common.text import counted
from ledger.models import Artifact
from runs.engine import successors
from runs.lifecycle import status
from runs.models.states import Ending, State
from runs.recovery.actions.base import Action
from runs.recovery.actions.replace_input import change_terms, merged_input, touches_a_rule
from runs.recovery.changes import MAY_VOID, OUTDATED, VOIDED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable


class Restart(Action):
    name, label, tier = "restart", "Restart as a new run", 2
    on_runs = stops_the_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        if facts.restarted:
            raise Unavailable("The run was restarted already.")
        if facts.has_later_turn:
            raise Unavailable("Its work has gone on in a later turn.")
        if facts.state in (State.COMPLETED, State.RECOVERED):
            raise Unavailable("The run has done all its work. Start a new one instead.")
        if facts.rolling_back and not facts.ended:
            raise Unavailable("The run is being rolled back.")
        if facts.undos_in_doubt:
            raise Unavailable("An undo may or may not have happened. Settle that first.")
        wrote = facts.happened + facts.unknown
        kept = [f"{counted(wrote, 'write')} that happened or may have."] if wrote else []
        if facts.failure_caught:
            kept.append("All that its parent did in its place. The parent does not follow it.")
        again = []
        if facts.children and facts.rolling_back:
            again.append(
                "Each child run that was rolled back or stopped, when its call is reached."
            )
        elif facts.children:
            kept.append("Its child runs, as they are. Restart each that was stopped by itself.")
        return Option(
            "Closes this run and begins a new one, which inherits its writes and their keys.",
            kept=kept,
            redone=[
                "Every step, review and question.",
                "Every wait: a signal that was taken must be sent again.",
                *again,
            ],
            lost=["The skips of operators."],
            needs=("input",),
            terms=[("Writes inherited", f"{wrote:,}"), *change_terms(facts, request)],
            tier=3
            if wrote or facts.children or facts.failure_caught or touches_a_rule(facts, request)
            else 2,
        )

    def reach(self, context: ActionContext) -> Reach:
        reach = Reach().add(OUTDATED, Artifact.objects.of(context.run).deliverables())
        live = Approval.objects.of(context.run).live()
        return reach.add(MAY_VOID if context.run.ended_at else VOIDED, live)

    def apply(self, context: ActionContext) -> None:
        old, changes = context.run, context.request.input or {}
        new = context.new_run = successors.create(
            old,
            merged_input(context, changes),
            context.user,
            new_input=bool(changes),
            started_by=context.user,
        )
        if not old.ended_at:
            summary = f"{context.by} restarted it as the run {new}."
            user, reason = context.user, context.request.reason
            status.end(old, State.FAILED_CLOSED, user, summary, reason, ending=Ending.RESTARTED)
        old.tell_parent = bool(old.parent_id)
