"""The figures in Prometheus's text format. All are gauges read from the database, so every web
process gives the same answer."""

from collections import Counter
from collections.abc import Callable, Iterator

from django.db.models import Count
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from runs.metrics import figures
from runs.metrics.figures import Tally
from runs.metrics.window import Window
from runs.models import Notice
from runs.models.states import State
from runs.system.liveness import living

_OF_WINDOW: dict[str, tuple[str, Callable[[Tally], float | None]]] = {
    "resume_ratio": ("Disturbed runs that finished, of those that ended.", lambda t: t.resume_rate),
    "failed_closed_ratio": ("Failed closed, of runs that ended.", lambda t: t.failed_closed_rate),
    "duplicate_effect_ratio": ("Writes known to have landed twice.", lambda t: t.duplicate_rate),
    "handoff_median_seconds": ("Median wait for a person's first act.", lambda t: t.median_wait),
    "handoff_p90_seconds": ("Nine in ten waits were at most this long.", lambda t: t.p90_wait),
    "handoffs": ("Waits that a person's act ended.", lambda t: len(t.waits)),
    "ended_runs": ("Runs that ended.", lambda t: t.ended),
    "failed_closed_runs": ("Runs that ended failed closed.", lambda t: t.failed),
    "disturbed_runs": ("Runs that ended after a disturbance.", lambda t: t.disturbed),
    "resumed_runs": ("Runs that finished after a disturbance.", lambda t: t.resumed),
    "effects": ("Writes that happened.", lambda t: t.writes),
    "duplicate_effects": ("Writes known to have landed twice.", lambda t: t.duplicates),
    "doubtful_effects": ("Writes repeated over an unknown attempt.", lambda t: t.doubtful),
}


def text(window: Window) -> bytes:
    return generate_latest(_Figures(window))


class _Figures(Collector):
    def __init__(self, window: Window) -> None:
        self.window = window

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = Counter({(name, state): n for name, state, n in figures.by_state(None)})
        workflows = sorted({name for name, _ in counts})
        runs = _gauge("runs", "Runs by state.", "workflow", "state")
        for name in workflows:
            for state in State.values:
                runs.add_metric([name, state], counts[name, state])
        yield runs
        tallies = figures.by_workflow(self.window)
        for metric, (meaning, read) in _OF_WINDOW.items():
            gauge = _gauge(metric, meaning, "workflow", "period")
            for name in workflows:
                if (value := read(tallies.get(name, Tally()))) is not None:
                    gauge.add_metric([name, self.window.name], value)
            yield gauge
        yield from _of_the_site()


def _of_the_site() -> Iterator[GaugeMetricFamily]:
    waiting, longest = figures.waiting_now(None)
    for metric, meaning, value in (
        ("workers_alive", "Workers heard from within a lease, and not known dead.", len(living())),
        ("runs_needing_person", "Runs that wait for a person now.", waiting),
        ("longest_wait_seconds", "How long the first of them has waited.", longest),
    ):
        yield GaugeMetricFamily(f"runsconsole_{metric}", meaning, value)
    gauge = _gauge("undelivered_notices", "Notices whose last try failed.", "channel")
    failing = Notice.objects.exclude(error="").values_list("channel").annotate(Count("pk"))
    for channel, count in failing:
        gauge.add_metric([channel], count)
    yield gauge


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"runsconsole_{name}", meaning, labels=labels)
