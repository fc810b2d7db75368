"""Says why a search lists each run."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, cast

from runs.lifecycle.finders import BY_KEY, id_span
from runs.models import Run
from runs.search import run_text
from runs.search.keys import Keys
from runs.search.terms import Query

Where = Literal["item", "once", "write", "title", "goal", "input", "start_key", "workflow", "id"]
_WORDS = {
    "item": "the item {}",
    "once": "the once name {}",
    "write": "the idempotency key {}",
    "start_key": "its start key",
    "workflow": "its workflow",
    "id": "its id",
}
SHOWN = 5


@dataclass(frozen=True)
class Match:
    where: Where
    text: str
    """The key that was found or, in a run's text, the term."""
    near: bool = False

    def __str__(self) -> str:
        words = _WORDS.get(self.where, f"“{{}}” in its {self.where}").format(self.text)
        return f"{words} (near)" if self.near else words


def of_runs(
    runs: list[Run], query: Query, keys: Keys, by_text: Collection[int] | None
) -> dict[int, list[Match]]:
    """By ledger, true matches first. `by_text` are the ledgers that text led to, if known."""
    found: dict[int, list[Match]] = defaultdict(list)
    ledgers = {run.ledger_id for run in runs}
    for hit in [*keys.leading, *keys.first_in(ledgers)]:
        match = Match(hit.kind, hit.key, hit.near)
        if hit.ledger in ledgers and len(own := found[hit.ledger]) < SHOWN and match not in own:
            own.append(match)
    for run in runs:
        found[run.ledger_id] += _by_name(run, query.text)
    for ledger, fields in run_text.read(ledgers if by_text is None else ledgers & set(by_text)):
        found[ledger] += _in_text(fields, query)
    return {ledger: sorted(found[ledger], key=lambda match: match.near) for ledger in ledgers}


def _by_name(run: Run, text: str) -> list[Match]:
    span = id_span(text)
    own: dict[Where, bool] = {
        "start_key": run.start_key in {text, text.removeprefix(BY_KEY)} - {""},
        "workflow": run.workflow == text,
        "id": span is not None and span[0] <= run.id <= span[1],
    }
    return [Match(where, text) for where, fits in own.items() if fits]


def _in_text(fields: dict[str, str], query: Query) -> list[Match]:
    """Each term where it first stands whole or, failing that, as a piece or in another spelling."""
    found = []
    for term in query.for_runs:
        places = [
            Match(cast(Where, name), term.typed, near)
            for near, needle in ((False, term.whole), *((True, each) for each in term.pieces))
            for name, text in fields.items()
            if needle in (text if near else text.partition(run_text.PLAIN)[0])
        ]
        if not places:
            return []
        found.append(places[0])
    is_near = any(match.near for match in found)
    return [
        Match(where, " ".join(match.text for match in found if match.where == where), is_near)
        for where in dict.fromkeys(match.where for match in found)
    ]
