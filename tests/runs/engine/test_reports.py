"""`run.publish` and `progress`."""

import asyncio
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from django.db import connection

from runs.handoff import as_markdown
from runs.models import Run
from runsconsole import Sensitive, client, progress
from tests.support import wait_until
from tests.support.people import logged_in
from tests.support.statements import capturing_queries


@dataclass
class Card:
    number: Annotated[str, Sensitive]


def stages(run):
    run.publish("stage", "packing")
    run.each("Lines", [1, 2], lambda item, n: item.publish(f"line {n}", n), parallel=2)
    run.publish("stage", "sent")
    run.wait_for("go")


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("moment", "seen"), [("before_checkpoint", "packing"), ("after_checkpoint", "sent")]
)
def test_callers_read_the_latest_value_and_no_replay_takes_it_back(engine, moment, seen):
    run, during = engine.start(stages), []
    engine.crash(moment, "Publish stage#2")
    assert client.show(run.pk)["published"]["stage"] == seen

    def watched(run):
        run.publish("stage", "packing")
        during.append(client.show(run.id)["published"]["stage"])
        run.publish("stage", "sent")
        run.wait_for("go")

    engine.deploy(watched)
    engine.settle(run)

    assert during == [seen]
    assert client.show(run.pk)["published"] == {"line 1": 1, "line 2": 2, "stage": "sent"}


def test_after_a_replay_the_values_are_those_of_the_new_course(engine):
    world = {"price": 1}

    def flow(run):
        price = run.step("Read", lambda: world["price"])
        run.publish("stage", f"priced at {price}")
        run.publish("stage", "offered")
        run.publish("price", price)
        if price == 1:
            run.publish("price", "cheap")
        run.wait_for("go")

    run, world["price"] = engine.play(flow), 2
    engine.recover(run, "replay")

    assert client.show(run.pk)["published"] == {"price": 2, "stage": "offered"}


def test_the_page_and_the_hand_off_show_both_as_text_and_no_marked_value(engine):
    def flow(run):
        run.publish("<b>card</b>", Card("4242424242424242"))
        run.step("Convert", progress, Decimal("1.5"), 2000, "<i>page</i>")
        run.wait_for("go")

    run = engine.play(flow)

    page, shown = logged_in("viewer").get(f"/runs/{run.pk}/").text, client.show(run.pk)
    assert shown["progress"] == {"done": 1.5, "total": 2000, "note": "<i>page</i>"}
    assert "Convert last reported <strong>1.5 of 2,000, &lt;i&gt;page" in page
    assert "&lt;b&gt;card" in page
    assert "Last reported progress: 1.5 of 2,000" in as_markdown(shown)
    assert "42424242" not in f"{page}{shown}"


@pytest.mark.both_databases
def test_progress_shows_while_its_call_runs_also_from_an_event_loop(engine):
    def saved(done):
        wait_until(lambda: Run.objects.get().progress.get("done") == done, 30)

    async def convert():
        for done in (1, 2):
            progress(done)
        await asyncio.to_thread(lambda: [saved(2), connection.close()])

    run = engine.play(lambda run: run.step("Convert", convert))

    assert run.state == "completed", run.summary


def test_progress_makes_no_query_in_its_caller_and_does_nothing_outside_a_run(engine):
    def convert():
        with capturing_queries() as queries:
            for done in range(10_000):
                progress(done + 1, float("inf"))
            progress(float("nan"))
        return len(queries)

    progress(1)
    run = engine.play(lambda run: run.transaction("Convert", convert))

    assert run.result == "0"
    assert client.show(run.pk)["progress"] == {"done": 10_000, "total": None, "note": ""}
