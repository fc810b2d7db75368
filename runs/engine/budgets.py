"""Keeps the items of a batch from each passing a budget by a call of their own."""

from ledger.models import Blocker
from runs.engine.scope import Scope
from runs.models.causes import Cause


def stop_if_run_out(scope: Scope) -> None:
    """Stop the current call if another scope of the run is stopped by the same budget."""
    name, execution = scope.spending, scope.execution
    short = Blocker.objects.of(execution.run).caused_by(Cause.BUDGET)
    others = short.filter(subject=name, released_by="").exclude(scope=scope.path)
    if scope.last_call and execution.writer.unfenced(others.exists):
        raise scope.last_call.stop(Cause.BUDGET, f"The budget {name} has run out.", subject=name)
