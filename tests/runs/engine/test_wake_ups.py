"""A wake-up costs what has changed, not what the run holds."""

import pytest
from django.db import connection

from approvals.models import Approval
from ledger.common import clock
from ledger.models import Item
from runs.engine import large_values, lease
from runs.engine.executor import execute
from runs.engine.passes import Pass
from runs.lifecycle.signals import send_signal
from runs.models import Run
from runs.recovery import decisions
from runs.starting import start
from runs.system import liveness
from runs.worker import sweep
from runsconsole import effect, workflow
from tests.support.statements import capturing_queries, counting_statements

pytestmark = pytest.mark.both_databases


def statements_of_the_next_pass():
    execution = Pass(lease.claim(liveness.worker_name()))
    with counting_statements() as made:
        execute(execution)
    return made[0]


def cost_of_one_arrival(engine, wait, size, *, new_worker):
    """The statements of the pass that follows, and the items that it entered."""
    entered = []

    @effect("Post", approval=True)
    def post(op, number):
        pass

    @workflow("waiter")
    def waiter(run, number):
        run.wait_for("go")

    def one(item, number):
        entered.append(number)
        if wait == "child":
            item.child("Child", waiter, number=number)
        elif wait == "approval":
            item.effect("Post", post, number)
        elif wait == "timer" and number:
            item.sleep("Sleep", 3600)
        else:
            item.wait_for("go" if wait == "shared signal" else f"go {number}", timeout=3600)

    def flow(run):
        run.each("Items", range(size), enter)

    ITEM["body"] = one
    run = engine.play(flow)
    if wait == "child":
        send_signal(Run.objects.filter(parent=run).earliest("ledger").pk, "go")
        statements_of_the_next_pass()
    elif wait == "approval":
        decisions.approve(Approval.objects.of(run).get(item_key="0").pk, engine.reviewer)
    else:
        send_signal(run.pk, "go" if wait == "shared signal" else "go 0")
    if new_worker:
        liveness.forget()
    entered.clear()
    statements = statements_of_the_next_pass()
    assert [item.key for item in Item.objects.of(run).finished()] == ["0"]
    return statements, entered


ITEM = {}
"""A batch that closed over the test's list would be replayed, to bring that list up to date."""


def enter(item, number):
    ITEM["body"](item, number)


@pytest.mark.parametrize("new_worker", [False, True])
@pytest.mark.parametrize("wait", ["signal", "shared signal", "timer", "approval", "child"])
def test_one_arrival_costs_the_same_however_many_items_wait(engine, wait, new_worker):
    few, _ = cost_of_one_arrival(engine, wait, 3, new_worker=new_worker)
    many, entered = cost_of_one_arrival(engine, wait, 7, new_worker=new_worker)

    assert many == few
    assert entered == (list(range(7)) if new_worker else [0, 1] if "shared" in wait else [0])


def test_a_deploy_reaches_the_items_that_wait(engine):
    def waiting_for(word):
        return lambda run: run.each(
            "Items", "ab", lambda item, key: item.wait_any("Go", word + key)
        )

    run = engine.play(waiting_for("old "))
    engine.deploy(waiting_for("new "))
    send_signal(run.pk, "new a")
    send_signal(run.pk, "new b")

    assert engine.settle(run).state == "completed"


def test_a_signal_that_comes_during_the_pass_is_not_lost(engine):
    run = engine.play(lambda run: run.each("Items", "abc", lambda item, key: item.wait_for(key)))
    send_signal(run.pk, "a")
    with engine.at("after_checkpoint", lambda: [send_signal(run.pk, key) for key in "bc"]):
        assert engine.settle(run).state == "completed"


def page(number):
    return str(number) * 5000


@effect("Upload")
def upload(op, text):
    return text.upper() + "!"


@pytest.mark.parametrize("parallel", [1, 2])
def test_large_results_come_back_whole_in_few_queries(engine, parallel):
    def flow(run):
        def one(item, number):
            text = item.effect("Upload", upload, item.step("Page", page, number))
            return text + item.wait_for(f"go {number}")

        texts = [run.step("Page", page, number) for number in range(9)]
        texts += run.each("Items", range(2), one, parallel=parallel)
        run.wait_for("end")
        return texts == [*map(page, range(9)), page(0) + "!" + page(7), page(1) + "!" + page(7)]

    run = engine.play(flow)
    for number in range(2):
        send_signal(run.pk, f"go {number}", page(7))
        engine.settle(run)
    send_signal(run.pk, "end")
    with capturing_queries() as queries:
        statements_of_the_next_pass()

    assert engine.reload(run).result == "true"
    assert sum('"runsconsole_checkpoint"."value"' in each["sql"] for each in queries) == 2


def test_a_large_result_is_read_only_when_its_call_is_reached(engine, monkeypatch):
    monkeypatch.setattr(large_values, "MOST_AHEAD", 0)
    read_so_far = []

    @workflow("export")
    def export(run):
        for number in range(3):
            read_so_far.append(len(connection.queries))
            run.effect("Upload", upload, run.step("Page", page, number))
            run.each("Pages", [number], lambda item, number: page(number))
        read_so_far.append(len(connection.queries))
        run.wait_for("go")

    run = engine.settle(start(export))
    send_signal(run.pk, "go")
    read_so_far.clear()
    with capturing_queries():
        statements_of_the_next_pass()

    assert [count - read_so_far[0] for count in read_so_far] == [0, 3, 6, 9]
    assert engine.reload(run).state == "completed"


def test_a_late_turn_of_polling_costs_what_an_early_one_did(engine):
    @workflow("poll")
    def poll(run):
        run.step("Look", bool)
        run.sleep("Pause", 60)
        run.continue_as_new()

    start(poll)
    costs = []
    for _ in range(5):
        looking = statements_of_the_next_pass()
        clock.move(61)
        sweep.queue_due_runs()
        costs.append((looking, statements_of_the_next_pass()))

    assert Run.objects.get(ended_at=None).turn == 6
    assert costs[-1] == costs[1]
