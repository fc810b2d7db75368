"""Finds runs by their title, goal and input.

Workers copy that text, folded, into an indexed table, so that starting a run pays nothing for it.
A search reads the runs that they have not got to, so its answer never depends on them.
"""

from collections.abc import Collection, Iterator
from typing import Any

from django.db import connection
from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from ledger import prepared, transactions
from ledger.common import clock
from ledger.common.encryption import PLACEHOLDER
from ledger.models import Ledger
from runs.models import Run, RunText
from runs.search.matching import any_of
from runs.search.spelling import plain
from runs.search.terms import folded
from runs.serialization.plain import readable

AT_ONCE, CHARACTERS_AT_ONCE = 500, 500_000
MAX_GAP, GAP_SECONDS = 10_000, 86400
PLAIN = "~"
"""In a field with accents or apostrophes, the same text follows this without them."""
_LOCK = 0x72756E74657874
_COLUMNS = ("title", "goal", "input")


def fields_of(title: str, goal: str, stored: str) -> dict[str, str]:
    """Folded, by what people call each. A marked value is never opened."""
    try:
        given = " ".join(_texts(readable(stored)))
    except (ValueError, TypeError, RecursionError):  # One damaged row must not end all searches.
        given = ""
    texts = {"title": title, "goal": goal, "input": given}
    return {name: _spellings(PLACEHOLDER.sub("", text)) for name, text in texts.items()}


def _spellings(text: str) -> str:
    return PLAIN.join(dict.fromkeys(map(folded, dict.fromkeys([text, plain(text)]))))


def _holds(text: str, pieces: list[list[str]]) -> bool:
    return all(any(each in text for each in spellings) for spellings in pieces)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _texts(each)
    else:
        yield "null" if value is None else str(value)


def _text(title: str, goal: str, stored: str) -> str:
    return "|".join(fields_of(title, goal, stored).values())


def _newest() -> int:
    return int(RunText.objects.aggregate(newest=Max("pk", default=0))["newest"])


def _behind(newest: int) -> list[int]:
    """The ledgers, up to the newest that was copied, whose text is missing or out of date."""
    late = Run.objects.filter(ledger__in=RunText.objects.filter(text="").values("pk"))
    current = RunText.objects.filter(pk=OuterRef("ledger"), input_epoch=OuterRef("input_epoch"))
    changed = Run.objects.filter(~Exists(current), input_epoch__gt=0, ledger__lte=newest)
    return [pk for (pk,) in late.values_list("ledger").union(changed.values_list("ledger"))]


def read(ledgers: Collection[int]) -> Iterator[tuple[int, dict[str, str]]]:
    """The folded fields of these runs. A copy spares parsing a large input again."""
    if not ledgers:
        return
    copy = RunText.objects.filter(pk=OuterRef("ledger"), input_epoch=OuterRef("input_epoch"))
    runs = Run.objects.filter(ledger__in=ledgers).annotate(copy=Subquery(copy.values("text")))
    copies = dict(runs.filter(copy__gt="").values_list("ledger", "copy"))
    for ledger, text in copies.items():
        yield ledger, dict(zip(_COLUMNS, text.split("|"), strict=True))
    rest = Run.objects.filter(ledger__in=set(ledgers) - copies.keys())
    for ledger, *columns in rest.values_list("ledger", *_COLUMNS):
        yield ledger, fields_of(*columns)


class Holding:
    """The runs whose text holds all of these pieces of folded text, each in some spelling."""

    def __init__(self, pieces: list[list[str]], among: QuerySet[Run]) -> None:
        newest = _newest()
        behind = _behind(newest)
        unread = among.filter(Q(ledger__gt=newest) | Q(ledger__in=behind))
        self._uncopied = [
            ledger
            for ledger, *columns in unread.values_list("ledger", *_COLUMNS).iterator(200)
            if _holds(_text(*columns), pieces)
        ]
        holds = [Q(*(Q(text__contains=each) for each in some), _connector=Q.OR) for some in pieces]
        self._copied = RunText.objects.filter(*holds, pk__lte=newest).exclude(pk__in=behind)
        self._among = among

    def ledgers(self, limit: int) -> list[int] | None:
        """None if there are more than the limit."""
        rows = within(self._copied, self._among).values_list("pk", flat=True)
        found = [*self._uncopied, *rows[: limit + 1]]
        return found if len(found) <= limit else None

    @property
    def condition(self) -> Q:
        """For when they are many: it is tested run by run, so a page ends early."""
        return any_of("ledger", self._uncopied) | has_any(self._copied)


def within(rows: QuerySet[Any], runs: QuerySet[Run], column: str = "ledger") -> QuerySet[Any]:
    return rows.filter(Exists(runs.filter(ledger=OuterRef(column)))) if runs.query.where else rows


def has_any(rows: QuerySet[Any]) -> Q:
    """PostgreSQL would read all of the rows for an EXISTS, before it gave the first run."""
    return Q(IsNull(Subquery(rows.filter(ledger_id=OuterRef("ledger")).values("pk")[:1]), False))


def catch_up() -> None:
    """Copy the text of some runs. Any number of workers may do this at once."""
    newest = _newest()
    unread = Run.objects.filter(Q(ledger__gt=newest) | Q(ledger__in=_behind(newest)[:AT_ONCE]))
    rows = unread.order_by("ledger").values_list("ledger", "input_epoch", "created_at", *_COLUMNS)
    texts, gaps, size = [], [], 0
    for ledger, epoch, created_at, *columns in rows[:AT_ONCE].iterator(20):
        text = _text(*columns)
        texts.append(prepared.new(RunText, ledger_id=ledger, input_epoch=epoch, text=text))
        # A lower id may belong to a start that has not committed. An empty row keeps its place.
        if ledger > newest + 1 and created_at > clock.after(-GAP_SECONDS):
            gaps += [
                RunText(ledger_id=pk) for pk in range(max(newest + 1, ledger - MAX_GAP), ledger)
            ]
        newest, size = max(newest, ledger), size + len(text)
        if size > CHARACTERS_AT_ONCE or len(gaps) > MAX_GAP:
            break
    if texts:
        _save(texts, gaps)


def _save(texts: list[RunText], gaps: list[RunText]) -> None:
    with transactions.atomic(flush=False):
        if connection.vendor == "postgresql":  # Two workers' rows could deadlock.
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [_LOCK])
                if not cursor.fetchone()[0]:
                    return
        RunText.objects.bulk_create(gaps, ignore_conflicts=True)
        RunText.objects.bulk_create(
            texts,
            update_conflicts=True,
            unique_fields=["ledger"],
            update_fields=["text", "input_epoch"],
        )


def tidy() -> None:
    """Drop the rows of runs that were pruned or never started, and note any that was passed by."""
    newest = _newest()
    old = Run.objects.filter(created_at__lt=clock.after(-GAP_SECONDS)).order_by("-created_at")
    given_up = Q(pk__lt=old.values_list("ledger", flat=True).first() or 0) | ~Q(text="")
    RunText.objects.filter(given_up, ~Exists(Ledger.objects.with_id(OuterRef("pk")))).delete()
    missed = Run.objects.filter(~Exists(RunText.objects.filter(pk=OuterRef("ledger"))))
    ledgers = missed.filter(ledger__lt=newest).values_list("ledger", flat=True)
    RunText.objects.bulk_create([RunText(ledger_id=pk) for pk in ledgers], ignore_conflicts=True)
