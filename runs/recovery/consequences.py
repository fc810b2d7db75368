"""What follows from an action's own changes, whichever action it is."""

from collections import defaultdict
from itertools import chain
from typing import cast

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from approvals.models import Approval
from ledger import paths
from ledger.models import Artifact, Checkpoint, Effect
from ledger.models.blocker import BlockerQuerySet
from runs.lifecycle import anew, family, release
from runs.models import Run
from runs.recovery import changes
from runs.recovery.changes import Reach, in_chunks
from runs.recovery.options import Option


def add_requests(run: Run, option: Option, reach: Reach, *, goes_on: bool) -> None:
    # A request about particular stops takes them over from an earlier one, which stays open.
    if option.tier < 3 or not (option.write or option.stopped or option.stops):
        reach.add(changes.VOIDED, *reach.rivals)
    if goes_on:
        _add_requests_at_risk(run, reach)
    if option.name != "pause" and (above := family.ledgers_above(run)):
        # A parent goes on once its child has ended, in whichever way.
        requests = Approval.objects.of_any(above).pending().of_kind(Approval.Kind.ACTION)
        reach.add(changes.MAY_VOID, requests.at_path(""))


def _add_requests_at_risk(run: Run, reach: Reach) -> None:
    """A run that goes on can leave behind the request which a reviewer is about to decide."""
    requests = Approval.objects.of(run).pending().of_kind(Approval.Kind.ACTION)
    about = [requests.at_path("")]
    about += [requests.with_ids(rows.values("request")) for rows in reach.rows[changes.RELEASED]]
    about += [requests.at_paths(rows.values("path")) for rows in reach.rows[changes.LOOKED_UP]]
    at_risk = {each.pk for each in chain(*about, *reach.rows.pop(changes.MAY_VOID, ()))}
    for rows in reach.rows[changes.VOIDED] if at_risk else ():
        at_risk.difference_update(rows.values_list("pk", flat=True))
    reach.add(changes.MAY_VOID, *in_chunks(Approval.objects.with_ids, sorted(at_risk)))


def add_work(run: Run, action: str, reach: Reach) -> None:
    """The writes that are made anew or undone, and the deliverables that stop being true."""
    if action in release.TRY_AGAIN:
        _add_sagas(run, reach)
    goes_on = any(rows.exists() for rows in reach.rows[changes.RELEASED])
    if run.rolling_back and goes_on:
        _add_rest_of_rollback(run, reach)
    _add_deliverables(run, reach)


def _add_sagas(run: Run, reach: Reach) -> None:
    calls: set[str] = set()
    for rows in reach.rows[changes.RELEASED]:
        stuck = cast("BlockerQuerySet", rows).stuck().alias(text=Cast("detail", TextField()))
        stops = stuck.filter(text__contains='"anew"')
        for detail in stops.values_list("detail", flat=True):
            calls |= anew.calls_from(run, detail.get("anew", ()))
    steps = Checkpoint.objects.of(run).current().steps().defer("value", "arguments")
    for inside in anew.at_or_inside(calls):
        reach.add(changes.REDONE, steps.filter(inside))
        reach.add(changes.REMADE, Effect.objects.of(run).current().undone().filter(inside))


def _add_rest_of_rollback(run: Run, reach: Reach) -> None:
    left = Checkpoint.objects.of(run).current().filter(path__startswith="~undo/")
    given_up = left.filter(path__endswith="/~left").values_list("path", flat=True)
    keys = [path.split("/")[1] for path in given_up]
    keys += [each.key for rows in reach.rows[changes.STAYS] for each in rows]
    reach.rows[changes.UNDONE] = [
        Effect.objects.standing()
        .of_any(some)
        .filter(~Q(key__in=keys), can_undo=True)
        .order_by("-pk")
        for some in family.ledger_chunks(run)
    ]


def _add_deliverables(run: Run, reach: Reach) -> None:
    """Those of each scope around a gap, or around a write that is left in doubt."""
    if reach.rows[changes.OUTDATED]:
        return
    places = [(run.ledger_id, path) for path in reach.gaps]
    for rows in (*reach.rows[changes.SKIPPED], *reach.rows[changes.LEFT_IN_DOUBT]):
        places += rows.values_list("ledger", "path")
    scopes: defaultdict[int, set[str]] = defaultdict(set)
    for ledger, path in places:
        scopes[ledger].update(["", *paths.items_around(path)])
    if reach.gaps or reach.rows[changes.SKIPPED]:  # A child's gap is its parent's too.
        scopes.update({ledger: {""} for ledger in family.ledgers_above(run)})
    for ledger, around in scopes.items():
        theirs = Artifact.objects.of(ledger).deliverables()
        reach.add(changes.OUTDATED, *in_chunks(theirs.in_scopes, sorted(around)))
