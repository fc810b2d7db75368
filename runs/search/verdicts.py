"""Says in one sentence what became of an item or a `once` name. It makes no query."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ledger.common.text import counted
from ledger.models import Adoption, Blocker, Effect, Item, OnceName
from runs.models import ReconciliationEntry
from runs.models.reconciliation import Verdict
from runs.search.findings import Finding

MAX_LABELS = 4
_STATES = {
    "completed": "completed",
    "undone": "undone",
    "partly_undone": "partly undone",
    "was_done": "done before a rollback",
    "skipped": "skipped",
    "failed": "failed",
    "pending": "unfinished",
    "removed": "out of the input",
    "blocked": "stopped",
    "awaiting_approval": "awaiting approval",
    "waiting": "waiting",
    "retrying": "being retried",
}
_TAKEN_BACK = ("undone", "partly_undone", "was_done")
_VERBS = {"failed": "has", "was_done": "was"}
_AT_THE_RECEIVER: dict[str, str] = {
    Verdict.MISSING: "a reconciliation did not find “{}” at the receiver",
    Verdict.LANDED: "a reconciliation found “{}” at the receiver",
    Verdict.UNEXPECTED: "a reconciliation found “{}” at the receiver",
}


@dataclass
class Writes:
    rows: list[Effect]
    adoptions: list[Adoption]
    differences: list[ReconciliationEntry]
    partly_hidden: bool = False

    @property
    def latest(self) -> list[Effect]:
        """A restart's copy of a write is the same write, and the one that is kept up to date."""
        return list({row.key: row for row in sorted(self.rows, key=lambda row: row.pk)}.values())

    @property
    def needs_a_look(self) -> bool:
        return bool(self.differences) or any(row.is_open for row in self.latest)

    def clauses(self) -> list[str]:
        """One for each effect, those in doubt first."""
        tallies: dict[str, Counter[str]] = defaultdict(Counter)
        undone = {row.key for row in self.latest if row.undone_at}
        for row in self.latest:
            # The write says "undone", which also answers for an undo's refused attempts.
            is_over = row.undoes in undone and not row.is_open
            if not (is_over or (row.undoes and row.state == Effect.State.HAPPENED)):
                outcome = "open" if row.is_open else "undone" if row.undone_at else row.state
                tallies[row.label][outcome] += max(row.writes, 1)
        known = {row.key for row in self.rows}
        for taken in {each.key: each for each in self.adoptions if each.key not in known}.values():
            tallies[taken.label]["shared_undone" if taken.undone_at else "shared"] += 1
        labels = sorted(tallies, key=lambda label: not tallies[label]["open"])
        said = [f"“{label}” {_outcomes(tallies[label])}" for label in labels[:MAX_LABELS]]
        if more := labels[MAX_LABELS:]:
            said.append(f"it has writes of {counted(len(more), 'more effect')}")
        if self.partly_hidden:
            said.append("it has a child run that your role does not show")
        return said

    def objection(self) -> str:
        said = dict.fromkeys(_AT_THE_RECEIVER[e.verdict].format(e.label) for e in self.differences)
        return f", but {_joined(said)}" if said else ""


def _outcomes(tally: Counter[str]) -> str:
    made = tally["happened"] + tally["shared"]
    phrases = {
        "happened": f"happened {_times(tally['happened'])}",
        "shared": "had already been made by another call",
        "undone": f"happened{_often(tally['undone'])} but was undone",
        "shared_undone": "had been made by another call but was undone",
        "open": f"may have happened{' again' if made else ''}{_often(tally['open'])}",
    }
    if tally["undone"] and tally["happened"]:
        phrases["undone"] = f"was undone {_times(tally['undone'])} besides"
    return _joined(text for name, text in phrases.items() if tally[name]) or "did not happen"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _often(count: int) -> str:
    return f" {_times(count)}" if count > 1 else ""


def _joined(parts: Iterable[str]) -> str:
    *most, last = [*parts] or [""]
    return f"{', '.join(most)} and {last}" if most else last


def state_of(finding: Finding) -> str:
    """A pending item goes by what holds it up, and a completed one by what is left of its work."""
    assert finding.item is not None
    assert finding.run is not None
    if finding.item.state == Item.State.COMPLETED:
        current = [write for write in finding.writes if not write.superseded_at]
        if any(undone := [*_undone(current, finding.adoptions), *finding.undone_below]):
            return "undone" if all(undone) else "partly_undone"
        return "was_done" if finding.run.rolling_back else finding.item.state
    blocker, is_pending = finding.blocker, finding.item.state == Item.State.PENDING
    is_held = blocker and blocker.state != Blocker.State.RELEASED and not finding.run.ended_at
    return blocker.state if blocker and is_pending and is_held else finding.item.state


def of_item(key: str, found: list[Finding], writes: Writes) -> tuple[str, str]:
    """The sentence, and the state that gives it its colour. `found` has the newest first."""
    each_state = [state_of(each) for each in found]
    if _is_all_undone(writes) and not writes.partly_hidden:  # Those of its children too.
        done = (Item.State.COMPLETED, *_TAKEN_BACK)
        each_state = ["undone" if state in done else state for state in each_state]
    states, newest = Counter(each_state), each_state[0]
    runs = len({each.run for each in found})
    if len(states) > 1:
        noun, many = ("run", "runs") if runs == len(found) else ("batch", "batches")
        where = _joined(f"{_STATES[s]} in {counted(n, noun, many)}" for s, n in states.items())
    else:
        every = "both" if runs == 2 else f"all {runs:,}"
        where = _STATES[newest] + (f" in {every} of its runs" if runs > 1 else "")
    verb = _VERBS.get(newest, "is") if len(states) == 1 else "is"
    what = _joined(writes.clauses()) or "no write was attempted for it"
    word = "unknown" if writes.needs_a_look else "undone" if newest in _TAKEN_BACK else newest
    return f"{key} {verb} {where}: {what}{writes.objection()}.", word


def _undone(rows: Iterable[Effect], adoptions: Iterable[Adoption]) -> list[bool]:
    """For each write that was made or may have been, whether it has been undone."""
    made = [each for each in rows if (each.writes or each.is_open) and not each.undoes]
    return [bool(each.undone_at) for each in made] + [bool(each.undone_at) for each in adoptions]


def _is_all_undone(writes: Writes) -> bool:
    undone = _undone(writes.latest, writes.adoptions)
    return bool(undone) and all(undone)


def of_many(key: str, states: Mapping[str, int]) -> str:
    where = _joined(f"{_STATES[state]} in {count:,}" for state, count in states.items())
    return f"{key} is the key of an item in {sum(states.values()):,} batches: it is {where}."


def of_name(
    name: str, writes: Writes, pruned: list[OnceName], sharers: int, stops: int, *, is_free: bool
) -> tuple[str, str]:
    said = writes.clauses()
    gone = [hold for hold in pruned if hold.state == OnceName.State.MADE]
    if gone and not (writes.adoptions and not writes.rows):
        said.append(f"“{gone[0].label}” happened in a run that has since been deleted")
    if not said:
        said = ["no write of it stands" if is_free else "its write is in a run that you cannot see"]
    if sharers and writes.rows:
        said.append(f"{counted(sharers, 'run')} took it as already made")
    if stops:
        said.append(f"{counted(stops, 'call is', 'calls are')} held up at it")
    if is_free:
        said.append("the name is free")
    stands = gone or writes.adoptions or any(row.is_in_place for row in writes.latest)
    word = "happened" if stands and not _is_all_undone(writes) else ""
    word = "unknown" if writes.needs_a_look or stops else word
    return f"{name}: {_joined(said)}{writes.objection()}.", word
