"""Which worker takes which run, and what a person is told when none does."""

import pytest

from ledger.common import clock
from ledger.errors import Invalid
from ledger.models import Effect
from runs.authoring.workflows import registry
from runs.engine import lease
from runs.handoff.builder import handoff
from runs.handoff.markdown import as_markdown
from runs.models import Worker
from runs.registry import serving
from runs.registry.serving import Serving
from runs.starting import start
from runs.system import liveness
from runs.testing import work
from runs.worker import fleet, sweep
from runsconsole import workflow
from tests.runs.inbox.reading import words
from tests.support.people import logged_in

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def _as_a_worker(monkeypatch):
    monkeypatch.setattr(Serving, "queues", Serving.queues)


@pytest.fixture
def render(engine):
    return workflow("render", queue="gpu")(lambda run: "rendered")


def another_worker(**workflows):
    now = clock.now()
    known = {"workflows": workflows, "queues": ["default"]}
    Worker.objects.create(name="other", host="h", pid=1, started_at=now, seen_at=now, **known)


def test_a_worker_that_lacks_a_workflow_leaves_its_run_and_takes_those_behind_it(engine):
    newer = start(workflow("newer")(lambda run: None))
    older = start(workflow("older")(lambda run: None))
    code = registry.pop("newer")

    work()
    assert (engine.reload(newer).state, engine.reload(older).state) == ("queued", "completed")
    assert (sweep.is_idle(), sweep.anything_due()) == (True, False)

    registry["newer"] = code
    assert engine.settle(newer).state == "completed"


def test_a_run_is_taken_under_its_workflow_s_former_name(engine):
    run = start(workflow("before")(lambda run: None))
    del registry["before"]
    workflow("after", formerly="before")(lambda run: None)

    assert engine.settle(run).state == "completed"


@pytest.mark.parametrize(
    ("queues", "taken"),
    [
        ([], ["plain"]),
        (["gpu"], ["render"]),
        (["gpu", "default"], ["render", "plain"]),
        (["*"], ["render", "plain"]),
        (["mail"], []),
    ],
)
def test_a_worker_takes_only_from_the_queues_that_it_serves(engine, render, queues, taken):
    start(render)
    start(workflow("plain")(lambda run: None))
    serving.serve(queues)

    assert [run.workflow for run in iter(lambda: lease.claim("a worker"), None)] == taken


def test_a_bad_name_of_a_queue_is_refused():
    with pytest.raises(ValueError, match="queue"):
        workflow("bad", queue="two words")(lambda run: None)
    with pytest.raises(Invalid, match="queue"):
        serving.serve(["a,b"])


def test_the_inbox_the_run_s_page_and_the_hand_off_say_why_no_worker_takes_a_run(engine, render):
    run, viewer = start(render), logged_in("viewer")

    def said():
        work()
        fleet.announce()
        pages = [words(viewer.get(path)) for path in ("/", f"/runs/{run.pk}/")]
        return [*pages, as_markdown(handoff(engine.reload(run)))]

    serving.serve()
    assert all("runsconsole worker --queue gpu" in each for each in said())
    assert "1 run of render cannot start" in said()[0]
    code = registry.pop("render")
    assert all("No living worker has the workflow render" in each for each in said())
    registry["render"] = code
    serving.serve(["gpu"])
    assert not any("No living worker" in each for each in said())


def test_a_rollback_waits_for_a_worker_with_its_workflow_only_while_one_lives(engine, books):
    pay = books.effect("Pay", undo=True)
    run = engine.run(workflow("pay")(lambda run: run.effect("Pay", pay, "A")))
    del registry["pay"]
    another_worker(pay="default")

    engine.recover(run, "roll_back")
    assert engine.settle(run).state == "queued"

    Worker.objects.filter(name="other").delete()
    assert engine.settle(run).state == "failed_closed"
    assert Effect.objects.of(run).undone().count() == 1


def test_a_lookup_is_left_to_a_worker_that_has_the_run_s_workflow(engine, books):
    pay = books.effect("Pay")
    run = start(workflow("pay")(lambda run: run.effect("Pay", pay, "A")))
    engine.crash("after_send")
    code = registry.pop("pay")
    another_worker(pay="default")
    engine.request(run, "terminate")
    Effect.objects.schedule_lookup()

    work()
    assert Effect.objects.open().lookup_due().count() == 1

    registry["pay"] = code
    work()
    assert Effect.objects.get().state == "happened"


def test_a_worker_says_what_it_has_and_serves(engine, render):
    serving.serve(["mail", "gpu"])
    fleet.announce()

    row = Worker.objects.get(name=liveness.worker_name())
    assert (row.queues, row.queue_of("render"), row.takes("render")) == (
        ["gpu", "mail"],
        "gpu",
        True,
    )
