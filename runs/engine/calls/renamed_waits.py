"""A signal comes only once, so a wait that a deploy has renamed keeps the one that it took.

That includes a `wait_for` that has become a `wait_any`, and the reverse.
"""

from collections.abc import Sequence

from ledger.common.chunks import chunks
from ledger.common.text import clean
from ledger.models import Checkpoint, Effect
from runs.engine.call import Call
from runs.engine.calls import signal_records

Kind = Checkpoint.Kind


def take_over(call: Call, names: Sequence[str]) -> str | None:
    """For a wait with no record: that of the scope's next wait that took one of these signals."""
    scope, execution = call.scope, call.execution
    if execution.met_no_change or call.prior or scope.history:
        return None
    if not (found := execution.writer.unfenced(lambda: _next_taken(call, names))):
        return None
    old, name, data = found
    stored = signal_records.pack(call.kind, name, data)
    scope.reached.add(old.path)
    if not execution.dry:
        place = {"path": call.path, "name": clean(call.name), "kind": call.kind, "value": stored}
        execution.writer.locked(lambda _: Checkpoint.objects.with_ids([old.pk]).update(**place))
        execution.journal.checkpoints.pop(old.path, None)
    return stored


def _next_taken(call: Call, names: Sequence[str]) -> tuple[Checkpoint, str, str] | None:
    scope, journal = call.scope, call.execution.journal
    records = Checkpoint.objects.of(call.execution.run).current().in_scope(scope.path)
    waits = records.of_kind(Kind.SIGNAL, Kind.ANY_SIGNAL).exclude(value="").order_by("seq")
    for path in waits.values_list("path", flat=True):
        if path in scope.reached or journal.handled.is_taken_back(path):
            continue
        old = waits.at_path(path).get()
        name, data = _signal_in(old)
        if name in names:
            return None if _comes_after_a_write_ahead(call, old) else (old, name, data)
    return None


def _signal_in(wait: Checkpoint) -> tuple[str, str]:
    """Its name and its data."""
    if wait.kind == Kind.ANY_SIGNAL:
        return signal_records.unpack(wait.value)
    number = wait.path[len(wait.scope) :].partition("#")[2]
    return wait.name.removesuffix(f" #{number}") if number else wait.name, wait.value


def _comes_after_a_write_ahead(call: Call, old: Checkpoint) -> bool:
    """Then this is a new wait, further up in the code."""
    run, ahead = call.execution.run, call.scope.writes_ahead()
    earlier = (
        rows.current().filter(seq__lt=old.seq)
        for rows in (Effect.objects.of(run), Checkpoint.objects.of(run).children())
    )
    places = [group[0].path for group in ahead]
    return any(rows.at_paths(some).exists() for rows in earlier for some in chunks(places))
