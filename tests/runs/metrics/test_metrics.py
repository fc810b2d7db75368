from datetime import timedelta

import pytest
from django.urls import reverse
from prometheus_client.parser import text_string_to_metric_families

from ledger.common import clock
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs import testing
from runs.console.presenters.bar_charts import percent
from runs.lifecycle.signals import send_signal
from runs.maintenance.retention import prune
from runs.metrics import figures, write_counts
from runs.metrics.figures import Tally
from runs.metrics.window import Window
from runs.models import Run, WriteCount
from runs.search.filters import RunFilter
from runs.search.query import EVERYONE, Search
from runsconsole import FailClosed, effect, workflow
from tests.support.people import MARKUP, logged_in
from tests.support.statements import capturing_queries

pytestmark = pytest.mark.both_databases
PAGE, SCRAPE = "runsconsole:metrics", "runsconsole:prometheus"


@pytest.fixture
def runs(engine):
    """Four payments: undisturbed, repeated in doubt, known to be doubled, and given up."""
    lost = []

    @effect("Pay", timeout=1)
    def pay(op):
        if lost:
            raise lost.pop()

    made = workflow("pay")(lambda run: run.effect("Pay", pay))

    def stopped(seconds, action):
        lost.append(TimeoutError())
        run = engine.run(made)
        clock.move(seconds)
        return engine.recover(run, action)

    found = {
        "plain": engine.run(made),
        "doubtful": stopped(600, "repeat_effect"),
        "doubled": stopped(1200, "repeat_effect"),
        "given_up": stopped(6000, "terminate"),
        "other": engine.run(workflow(MARKUP + '"\\')(lambda run: None)),
    }
    doubled = Effect.objects.get(ledger=found["doubled"].ledger_id)
    doubled.settle(1, Outcome.HAPPENED, "late report")
    doubled.save()
    return found


def total(period, workflows):
    return Tally.sum(figures.over_time(Window.named(period), workflows))


def test_each_figure_counts_what_it_is_defined_to_and_leads_to_those_runs(runs):
    for tally in (total("24h", {"pay"}), figures.by_workflow(Window.named("7d"))["pay"]):
        assert (tally.resume_rate, tally.failed_closed_rate) == (2 / 3, 1 / 4)
        assert (tally.duplicate_rate, tally.doubtful) == (1 / 3, 1)
        assert [int(wait // 600) for wait in (tally.median_wait, tally.p90_wait)] == [2, 10]
    everything = total("90d", None)
    assert (everything.ended, everything.duplicates, everything.doubtful) == (5, 1, 1)
    for metric, names in {
        "resumed": "doubtful doubled",
        "not_resumed": "given_up",
        "failed_closed": "given_up",
        "duplicated": "doubled",
        "doubtful": "doubtful",
        "picked_up": "doubtful doubled given_up",
    }.items():
        found = Search(EVERYONE, RunFilter(metric=f"{metric}:7d")).runs
        assert set(found) == {runs[name] for name in names.split()}

    clock.move(3 * 86400)
    assert total("24h", None) == Tally()
    assert [part.ended for part in figures.over_time(Window.named("7d"), None)][-3:] == [0, 0, 0]
    assert total("7d", None).ended == 5


def test_counts_made_ahead_give_the_same_figures_and_follow_a_prune(runs, engine, monkeypatch):
    clock.move(3 * 86400)
    engine.run("pay")
    on_the_spot = [figures.over_time(Window.named("7d"), which) for which in (None, {"pay"})]
    monkeypatch.setattr(write_counts, "WORTHWHILE", 0)

    testing.work()

    assert sum(WriteCount.objects.values_list("writes", flat=True)) == 3
    assert [figures.over_time(Window.named("7d"), w) for w in (None, {"pay"})] == on_the_spot
    assert prune(1).runs
    assert total("7d", None).writes == Effect.objects.happened().count() < 4


@pytest.mark.parametrize("period", ["24h", "30d"])
def test_a_time_is_in_its_part_to_the_microsecond(engine, period):
    engine.play(lambda run: None)
    window = Window.named(period)
    edge, last = window.start_of(3), window.parts - 1

    for time, part in {
        window.start: 0,
        edge - timedelta(microseconds=1): 2,
        edge: 3,
        window.start_of(last + 2): last,
    }.items():
        Run.objects.update(ended_at=time)
        assert Run.objects.values_list(window.part_of("ended_at"), flat=True).get() == part


def test_the_median_of_two_waits_lies_between_them():
    tally = Tally(waits=[756, 9])
    assert (tally.median_wait, tally.p90_wait) == (382.5, 756)


def test_a_run_that_is_rolled_back_or_restarted_after_its_end_has_not_resumed(engine):
    @effect("Charge")
    def charge(op):
        pass

    @charge.undo
    def refund(op):
        pass

    def give_up(run):
        raise FailClosed("Out of stock.")

    recovered = engine.run(workflow("wait")(lambda run: run.wait_for("go")))
    engine.recover(recovered, "pause")
    send_signal(recovered.pk, "go", None)
    engine.recover(recovered, "resume")
    completed = engine.run(workflow("charge")(lambda run: run.effect("Charge", charge)))
    failed = engine.run(workflow("give up")(give_up))
    assert total("24h", None).resume_rate == 1

    engine.recover(completed, "roll_back")
    assert total("24h", None).resume_rate == 1 / 2

    engine.request(failed, "restart")
    assert total("24h", None).resume_rate == 1 / 3
    assert set(Search(EVERYONE, RunFilter(metric="not_resumed:7d")).runs) == {completed, failed}


def test_the_page_shows_a_person_their_workflows_alone_in_a_fixed_number_of_queries(runs):
    everyone, limited = logged_in("viewer"), logged_in("viewer", "pay")
    with capturing_queries() as queries:
        page = everyone.get(reverse(PAGE), {"period": "90d"})
    assert len(queries) == 13
    with capturing_queries() as for_a_day:
        everyone.get(reverse(PAGE), {"period": "24h"})
    assert len(for_a_day) == 13
    assert [card.value for card in page.context["cards"]] == ["66.7%", "20%", "33.3%", "20 minutes"]
    assert "&lt;img" in page.text
    assert MARKUP not in page.text
    link = f"{reverse('runsconsole:runs')}?metric=duplicated:90d"
    assert link in page.text
    shown = [name for name, run in runs.items() if str(run.pk) in everyone.get(link).text]
    assert shown == ["doubled"]

    page = limited.get(reverse(PAGE))
    assert (page.context["cards"][1].value, page.context["workflows"]) == ("25%", ["pay"])
    assert limited.get(reverse(PAGE), {"workflow": "other"}).status_code == 403
    assert limited.get(reverse(PAGE), {"period": "ever"}).status_code == 400


def test_prometheus_reads_the_figures_with_the_token_alone(runs, client, settings):
    def scrape(token):
        return client.get(reverse(SCRAPE), headers={"Authorization": f"Bearer {token}"})

    assert scrape("").status_code == 404
    settings.RUNSCONSOLE_METRICS_TOKEN = "the-token"
    assert {scrape(token).status_code for token in ("", "wrong", "é")} == {401}
    assert logged_in("admin").get(reverse(SCRAPE)).status_code == 401

    samples = {
        (
            each.name.removeprefix("runsconsole_"),
            *map(each.labels.get, ("workflow", "state")),
        ): each.value
        for family in text_string_to_metric_families(scrape("the-token").text)
        for each in family.samples
    }
    assert samples["failed_closed_ratio", "pay", None] == 0.25
    assert samples["runs", "pay", "recovered"] == 2
    assert samples["runs", runs["other"].workflow, "completed"] == 1
    assert ("resume_ratio", runs["other"].workflow, None) not in samples
    assert ("workers_alive", None, None) in samples


def test_an_empty_site_says_so(db):
    assert "Nothing to measure yet" in logged_in("viewer").get(reverse(PAGE)).text


def test_a_rate_is_never_rounded_to_none_or_all():
    shares = (0, 0.000002, 0.0005, 0.5, 0.99999, 1)
    assert list(map(percent, shares)) == ["0%", "0.0002%", "0.05%", "50%", "99.9%", "100%"]
