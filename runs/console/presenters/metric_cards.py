"""The four figures as the page shows them: value, meaning, chart and the runs behind it."""

from dataclasses import dataclass

from ledger.common.text import counted
from runs.console.presenters import bar_charts
from runs.console.presenters.times import duration
from runs.metrics.figures import Tally
from runs.metrics.window import Window


@dataclass(frozen=True)
class Card:
    title: str
    value: str
    meaning: str
    tone: str
    chart: bar_charts.Chart
    links: list[tuple[str, str]]
    """Words, and the population that they lead to."""
    nothing: str


def cards(window: Window, parts: list[Tally]) -> list[Card]:
    total = Tally.sum(parts)
    median, slow = total.median_wait, total.p90_wait
    return [
        Card(
            "Resume rate",
            _share(total.resume_rate),
            "Of the runs that ended after a crash, retry or recovery action: those that finished.",
            "good",
            bar_charts.of_shares(window, [part.resume_rate for part in parts]),
            [
                (f"{counted(total.resumed, 'run')} finished", "resumed"),
                (f"{total.disturbed - total.resumed:,} did not", "not_resumed"),
            ],
            "No disturbed run ended in this period.",
        ),
        Card(
            "Failed-closed rate",
            _share(total.failed_closed_rate),
            "Of the runs that ended: those that were stopped for good.",
            "bad",
            bar_charts.of_shares(window, [part.failed_closed_rate for part in parts]),
            [
                (f"{counted(total.failed, 'run')} failed closed", "failed_closed"),
                (f"{total.ended:,} ended", "ended"),
            ],
            "No run ended in this period.",
        ),
        Card(
            "Duplicate-side-effect rate",
            _share(total.duplicate_rate),
            "Of the writes that happened: those known to have landed more than once.",
            "bad",
            bar_charts.of_shares(window, [part.duplicate_rate for part in parts]),
            [
                (f"{total.duplicates:,} of {counted(total.writes, 'write')} did", "duplicated"),
                (f"{total.doubtful:,} may have", "doubtful"),
            ],
            "No write happened in this period.",
        ),
        Card(
            "Time to human hand-off",
            "" if median is None else duration(median),
            "The median wait from needing a person to a person's first act."
            + ("" if slow is None else f" Nine in ten took at most {duration(slow)}."),
            "busy",
            bar_charts.of_seconds(window, [part.median_wait for part in parts]),
            [(counted(len(total.waits), "hand-off"), "picked_up")],
            "Nobody took up a stopped run in this period.",
        ),
    ]


def _share(value: float | None) -> str:
    return "" if value is None else bar_charts.percent(value)
