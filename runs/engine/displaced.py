"""Finds recorded writes whose call has since been given other arguments, with a person's consent.

In a plain loop that is what a new element does: each later write moves up one place, and the last
looks new.
"""

from collections import defaultdict

from django.db.models import Q

from ledger.models import Checkpoint, Effect
from ledger.models.root import CURRENT
from ledger.text import clean
from runs.engine.calls import Call
from runs.engine.dropped import Action, Record
from runs.values.plain import digest_text


def like(call: Call, action: Action) -> list[Record]:
    """Those in the call's scope that did the same, with the same arguments."""
    scope, turn = call.scope, call.turn
    if action.workflow:
        touched = turn.run.interventions or turn.run.restart_of_id
        return turn.writer.unfenced(lambda: _children(call)) if touched else []
    if scope.path not in turn.journal.rewritten:
        return []
    # Once is enough: no new write begins before all recorded ones have been dealt with.
    if scope.displaced is None:
        scope.displaced = turn.writer.unfenced(lambda: _effects(call))
    return scope.displaced.get((clean(action.label, 300), call.digest), [])


def _here(call: Call) -> Q:
    return Q(ledger_id=call.turn.run.ledger_id, scope=call.scope.path)


def _effects(call: Call) -> dict[tuple[str, str], list[Record]]:
    rows = Effect.objects.filter(_here(call), overridden=False, undone_at=None, undoes="")
    rows = rows.exclude(state=Effect.State.NOT_HAPPENED)
    standing = set(rows.filter(CURRENT, accepted_digest="").values_list("path", "digest"))
    found = defaultdict(list)
    for label, *columns in rows.values_list("label", *Record._fields):
        record = Record._make(columns)
        if (record.path, record.digest) not in standing:
            found[label, record.digest].append(record)
    return found


def _children(call: Call) -> list[Record]:
    # An override replaces a child's digest. Its first arguments stay, unless cut short or hidden.
    if digest_text(call.arguments) != call.digest:
        return []
    rows = Checkpoint.objects.filter(_here(call), kind=Checkpoint.Kind.CHILD, supplied_by="")
    rows = rows.filter(arguments=call.arguments).exclude(digest=call.digest)
    return [Record._make(row) for row in rows.values_list(*Record._fields)]
