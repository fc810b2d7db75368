"""Takes one safeguard out of this process, to show that the checker would notice."""

from typing import Any

from approvals.models import Approval
from ledger.common import clock
from runs.engine import lease, statements, successors
from runs.engine.calls import approval_gate, undoing
from runs.engine.calls.effect import lookup, outcome, permission, resend_rules
from runs.engine.calls.effect.write import Write
from runs.engine.rules import closing, match, orphans, twins
from runs.engine.writer import Writer
from runs.system import kill_timer


def _fencing() -> None:
    """A worker that has lost its lease never finds out, and its commits are taken."""
    held = "SELECT pause_asked FROM runsconsole_run WHERE id = {} AND {}::integer > 0"
    _replace(statements, "_held", held.format)
    renew = lease.renew

    def renew_regardless(execution: Any, **also: Any) -> bool:
        if clock.seconds() < execution.lease_until:
            renew(execution, **also)
        return True

    _replace(lease, "renew", renew_regardless)


def _lookup() -> None:
    """A write in doubt is taken not to have happened."""

    def assume_absent(effect: Any, *_: Any) -> lookup.Finding:
        return lookup.Finding("absent", clock.seconds(), len(effect.attempts))

    _replace(lookup, "ask", assume_absent)


def _intent() -> None:
    """A write is recorded only once it has been sent."""
    commit = Writer.commit

    def commit_all_but_intents(writer: Writer, *rows: statements.Row) -> None:
        if rest := [row for row in rows if row[0] != "intent"]:
            commit(writer, *rest)

    _replace(Writer, "commit", commit_all_but_intents)


def _single_use() -> None:
    """An approved repeat is never used up: it also covers the doubt that it leaves behind."""

    def any_repeat(write: Any, effect: Any) -> Any:
        given = Approval.objects.filter(ledger=effect.ledger_id, path=effect.path, state="approved")
        return None if effect.is_in_place else write.call.execution.writer.unfenced(given.first)

    _replace(permission, "approved_repeat", any_repeat)
    _replace(outcome, "_may_back_off_in_doubt", lambda write, effect, _: any_repeat(write, effect))
    _replace(approval_gate, "take", lambda *_: True)


def _proof_of_death() -> None:
    """A worker that has fallen silent is taken for dead."""
    quiet_at = resend_rules.quiet_at
    _replace(resend_rules, "quiet_at", lambda *facts: (quiet_at(*facts)[0], True))


def _kill_timer() -> None:
    """A worker promises that its timer will end it, and sets none."""
    _replace(kill_timer, "_create", lambda: lambda at: None)


def _once() -> None:
    """No write takes its name."""
    _replace(Write, "is_named", False)


def _match() -> None:
    """The write in a call's place answers it, whatever its arguments were."""
    _replace(match, "misfit", lambda *_: None)


def _orphans_and_twins() -> None:
    """A write in a new place is a new write. Either of the two rules would stop a renamed one."""
    _replace(orphans, "check", lambda write: None)
    _replace(twins, "check", lambda write: None)


def _closing() -> None:
    """Finished items are not held against the code that ends the run."""
    _replace(closing, "check_finished_work", lambda root: None)


def _undo_once() -> None:
    """A pass does not find the undos that earlier passes have begun."""
    call = undoing.Call

    def of_this_pass(scope: Any, path: str, name: str, kind: str, *rest: Any) -> Any:
        is_undo = path.startswith("~undo/") and kind == "effect"
        return call(scope, path + f"/{scope.execution.run.fence}" * is_undo, name, kind, *rest)

    _replace(undoing, "Call", of_this_pass)


def _child_undo() -> None:
    """A saga or a rollback passes its children by."""
    _replace(undoing, "_undo_child", lambda scope, child: None)


def _inheritance() -> None:
    """A restart begins with an empty ledger."""
    _replace(successors, "_copy", lambda *_, **__: None)


def _replace(owner: object, name: str, stand_in: object) -> None:
    getattr(owner, name)  # After a rename this fails, where setting it would change nothing.
    setattr(owner, name, stand_in)


def take_out(safeguard: str) -> None:
    if safeguard:
        globals()[f"_{safeguard.replace('-', '_')}"]()
