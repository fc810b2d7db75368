"""Real workers that are slow, frozen, hung or told to stop."""

import signal
import time

import httpx

from runs import testing
from runsconsole import ABSENT, effect
from tests.support import wait_until


def bodies(receiver):
    return sorted(write.body for write in receiver.writes)


def test_a_step_three_leases_long_runs_once_though_a_new_worker_stands_by(site, bench_on, receiver):
    bench, gate = bench_on(site, RUNSCONSOLE_LEASE_SECONDS=2), receiver.hold_after_commit()
    bench.worker()
    run = bench.start("write", name="A")
    gate.wait()
    long_enough = time.monotonic() + 3 * 2

    bench.worker()
    wait_until(lambda: len(site.query("SELECT 1 FROM runsconsole_worker")) == 2)
    time.sleep(max(2.5, long_enough - time.monotonic()))
    gate.release()

    assert bench.wait_for(run, "completed", "recovered") == "completed"
    assert (bodies(receiver), len(bench.events("claimed"))) == (["A", "read A"], 1)


def test_a_frozen_worker_that_thaws_after_a_takeover_adds_no_step_and_no_write(
    pooled_site, bench_on, receiver, doorstep
):
    """Behind PgBouncer, where no kill timer is set and a closed session proves nothing."""
    bench = bench_on(pooled_site, RUNSCONSOLE_LEASE_SECONDS=2, EFFECT_TIMEOUT=2)
    in_step = receiver.hold_after_commit(when=lambda write: write.body == "read step")
    unsent = doorstep.hold_after_commit(when=lambda write: write.body == "unsent")
    sent = receiver.hold_after_commit(when=lambda write: write.body == "sent")
    runs = {name: bench.start("write", name=name) for name in ("step", "unsent", "sent")}
    frozen = bench.worker()
    for gate in (in_step, unsent, sent):
        gate.wait()

    frozen.send_signal(signal.SIGSTOP)
    bench.cut_connections()
    bench.worker()
    bench.wait_for(runs["step"], "recovered")
    bench.wait_for(runs["sent"], "recovered")
    bench.wait_for(runs["unsent"], "blocked")
    assert bench.read(runs["unsent"], "cause") == "unproven_absent"
    receiver.heal()
    doorstep.heal()
    frozen.send_signal(signal.SIGCONT)

    bench.wait_for(runs["unsent"], "recovered")
    frozen.terminate()
    assert frozen.wait(60) == 0
    assert [body for body in bodies(receiver) if "read" not in body] == ["sent", "step", "unsent"]
    reads = pooled_site.query("SELECT value FROM runsconsole_checkpoint WHERE name = 'Read'")
    assert (len(reads), (str(in_step.write.id),) in reads) == (3, False)


def test_a_hung_step_and_a_hung_effect_each_end_up_before_a_person(
    site, bench_on, receiver, doorstep
):
    bench = bench_on(site, RUNSCONSOLE_LEASE_SECONDS=1, EFFECT_TIMEOUT=1)
    gate = doorstep.hold_after_commit()
    bench.worker()
    in_step, in_effect = bench.start("hang"), bench.start("write", name="A")

    bench.wait_for(in_step, "blocked")
    bench.wait_for(in_effect, "blocked")

    assert bench.read(in_step, "summary") == "Fetch ran past its time limit twice in a row."
    assert bench.read(in_effect, "cause") == "unproven_absent"
    gate.release()
    bench.wait_for(in_effect, "recovered")
    assert bodies(receiver).count("A") == 1


def test_sigterm_finishes_the_write_under_way_and_hands_the_run_back(site, bench_on, receiver):
    bench, gate = bench_on(site), receiver.hold_after_commit(when=lambda write: write.body == 3)
    worker = bench.worker()
    run = bench.start("invoices", count=100)
    gate.wait()

    worker.terminate()
    time.sleep(0.3)
    assert worker.poll() is None
    gate.release()

    assert (worker.wait(60), bench.read(run)) == (0, "queued")
    assert site.query("SELECT DISTINCT state FROM runsconsole_effect") == [("happened",)]
    site.cli("worker", "--until-idle")
    assert (bench.read(run), bodies(receiver)) == ("completed", list(range(100)))


def test_a_request_that_times_out_and_lands_two_seconds_later_is_written_once(engine, receiver):
    gate = receiver.hold_before_commit()

    @effect("Post", timeout=30, settle=5)
    def post(op):
        impatient = httpx.Timeout(60, read=0.05)
        httpx.post(receiver.url, headers={"Idempotency-Key": op.key}, timeout=impatient)

    post.verify(lambda op: httpx.get(receiver.url, params={"key": op.key}).is_success or ABSENT)
    run = engine.start(lambda run: run.effect("Post", post))
    testing.work()
    gate.wait()
    testing.skip_time(2)
    assert (engine.reload(run).state, len(receiver.lookups)) == ("retrying", 1)

    gate.release()
    wait_until(lambda: receiver.writes)

    assert (engine.settle(run).state, len(receiver.requests)) == ("recovered", 1)
