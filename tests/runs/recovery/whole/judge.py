"""Compares what a preview named with what the database and the receivers say afterwards.

It reads rows itself, and shares no selection or query with the code that it judges.
"""

from collections import Counter, defaultdict

from approvals.models import Approval
from ledger.models import Artifact, Blocker, Checkpoint, Effect, Item
from runs.handoff.caveats import Caveats
from runs.models import Run

ENDING = {"cancel", "terminate", "discard", "restart", "roll_back"}
_BY_PATH = ("released", "redone", "skipped")
_OPEN = ("attempted", "unknown")


def _rows(rows, *columns):
    return {row.pk: row for row in rows.values_list("pk", "ledger_id", *columns, named=True)}


class Moment:
    """The rows that actions change, and how far each receiver has got."""

    def __init__(self, receivers, *, artifacts=True):
        self.runs = {run.ledger_id: run for run in Run.objects.all()}
        self.blockers = _rows(Blocker.objects, "path", "scope", "state", "cause", "subject")
        self.items = _rows(Item.objects, "path", "skipped_by")
        self.steps = _rows(Checkpoint.objects.steps(), "path", "superseded_at")
        self.effects = _rows(Effect.objects, "key", "state", "result", "undone_at", "waived")
        self.approvals = _rows(Approval.objects, "state")
        self.landed = [entry for each in receivers for entry in each.entries]
        self.reversed = [entry for each in receivers for entry in each.reversals]
        self.calls = Counter(op.key for each in receivers for op in each.calls)
        self.asked = Counter(key for each in receivers for key in each.asked)
        self.words = {
            str(each.pk): Caveats(self.runs[each.ledger_id]).of(each).word
            for each in Artifact.objects.filter(kind="deliverable")
            if artifacts
        }

    def is_loose(self, effect):
        run = self.runs[effect.ledger_id]
        restarted = any(each.restart_of_id == run.pk for each in self.runs.values())
        return effect.state in _OPEN and (effect.waived or run.ended_at) and not restarted

    @property
    def in_place(self):
        return Counter(v for _, v in self.landed) - Counter(v for _, v in self.reversed)


def _changed(before, after, table):
    now = getattr(after, table)
    return [(old, now.get(pk)) for pk, old in getattr(before, table).items() if old != now.get(pk)]


class Judge:
    """`previews` has the run, the action's name, its summary and its changes, for each action.

    `unaided` is the moment that the runs reach when nobody acts.
    """

    def __init__(self, before, unaided, previews, *, has_saga):
        self.before, self.has_saga = before, has_saga
        families = {run.family or run.pk for run, _, _, _ in previews}
        apart = {k for k, run in before.runs.items() if (run.family or run.pk) not in families}
        self.void_anyway = {
            str(old.pk)
            for old, new in _changed(before, unaided, "approvals")
            if new.state == "void" and old.ledger_id in apart
        }
        self.actions = {action for _, action, _, _ in previews}
        self.second_write = any("second" in summary for _, _, summary, _ in previews)
        self.ending = {run.ledger_id for run, action, _, _ in previews if action in ENDING}
        self.named = defaultdict(set)
        for run, _, _, changes in previews:
            for change in changes:
                assert change["count"] == len(change["ids"]) == len(change["names"]), change
                by_path = change["kind"] in _BY_PATH
                ids = [(run.ledger_id, each) if by_path else each for each in change["ids"]]
                self.named[change["kind"]].update(ids)

    def same(self, kind, found):
        assert set(found) == self.named[kind], f"{kind}: {set(found)}, named {self.named[kind]}"

    def at_once(self, now):
        """When the action is taken, before any worker has moved."""
        before, named = self.before, self.named
        place = lambda row: (row.ledger_id, row.path)  # noqa: E731
        self.same("skipped", (place(o) for o, n in _changed(before, now, "items") if n.skipped_by))
        if not self.ending:
            stops = _changed(before, now, "blockers")
            gone = {place(old) for old, new in stops if new is None}
            released = {place(old) for old, new in stops if new and new.state == "released"}
            self.same("released", released | (gone & named["released"]))
            self.same("redone", (place(old) for old, _ in _changed(before, now, "steps")))
        settled = [(o, n) for o, n in _changed(before, now, "effects") if o.waived == n.waived]
        self.same("confirmed", (n.key for _, n in settled if n.state == "happened"))
        self.same("denied", (n.key for _, n in settled if n.state == "not_happened"))
        self.same("closed", self._ended_below(now))
        if "cancel" not in self.actions:
            self.same("voided", self._voided(now))
        if "roll_back" not in self.actions:
            loose = [e for e in before.effects.values() if now.is_loose(now.effects[e.pk])]
            loose = {e.key for e in loose if not before.is_loose(e)}
            self.same("left_in_doubt", loose - (named["stays"] - named["left_in_doubt"]))
        # A lookup may settle a doubt soon after, and so make such a deliverable true again.
        self.spoilt_at_once = {pk for pk, word in now.words.items() if word != "Complete"}
        assert now.calls == before.calls, "An action itself sends nothing."

    def _voided(self, now):
        return {str(o.pk) for o, n in _changed(self.before, now, "approvals") if n.state == "void"}

    def _ended_below(self, now):
        was_open = (run for run in self.before.runs.values() if not run.ended_at)
        others = (run for run in was_open if run.ledger_id not in self.ending)
        return {str(run.pk) for run in others if now.runs[run.ledger_id].ended_at}

    def afterwards(self, now):
        """When the workers have done all that they can."""
        before, named = self.before, self.named
        is_over = all(run.ended_at for run in now.runs.values() if "bystander" not in run.workflow)
        voided = self._voided(now) - self.void_anyway
        assert voided <= named["voided"] | named["may_void"], "voided unnamed"
        told = {str(run.pk) for run in now.runs.values() if run.cancel_note}
        self.same("cancelled", told - {str(now.runs[each].pk) for each in self.ending})
        if is_over:
            assert named["voided"] <= self._voided(now), "not voided"
        assert named["looked_up"] <= (now.asked - before.asked).keys(), "not looked up"
        self._undos(now, is_over)
        self._writes(now)
        spoilt = {pk for pk, word in now.words.items() if word != "Complete"}
        redone = {pk for pk, word in now.words.items() if word in ("Superseded", "Stale")}
        held = {pk for pk, word in before.words.items() if word == "Complete"}
        outdated = named["outdated"] | named["may_outdate"]
        assert (spoilt - redone) & held <= outdated, "outdated unnamed"
        unspoilt = now.words.keys() - spoilt - self.spoilt_at_once
        assert not (is_over and named["outdated"] & unspoilt), "not outdated"

    def _undos(self, now, is_over):
        named = self.named
        changed = _changed(self.before, now, "effects")
        undone = {new.key for old, new in changed if new.undone_at and not old.undone_at}
        assert not undone & named["stays"], "It was to stay."
        if not self.has_saga or self.ending:  # A saga also undoes when a call fails later on.
            assert undone <= named["undone"] | named["may_undo"], "undone unnamed"
        absent = {each.key for each in now.effects.values() if each.state == "not_happened"}
        assert not is_over or named["undone"] <= undone | absent, "not undone"

    def _writes(self, now):
        before, named = self.before, self.named
        twice = {value for value, n in now.in_place.items() if n > max(before.in_place[value], 1)}
        assert not twice or named["sent"] or named["denied"] or self.second_write, twice
        new = set(now.landed) - set(before.landed)
        for key in named["remade"]:
            assert dict(before.landed)[key] in dict(new).values(), "not made anew"
        states = {each.key: each.state for each in now.effects.values()}
        landed = dict(now.landed + now.reversed).keys()
        for key in named["sent"] - (now.calls - before.calls).keys():
            assert key in landed or any(run.needs_person_since for run in now.runs.values())
        on_a_word = named["confirmed"] | named["denied"]
        earlier = {each.key for each in before.effects.values() if each.state == "happened"}
        for key, state in states.items():
            if key not in on_a_word | earlier and state not in _OPEN:
                assert (state == "happened") == (key in landed), "The receiver disagrees."
        assert landed <= states.keys(), "The ledger lacks a write."
