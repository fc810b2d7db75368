"""Workers with a data folder each, as in containers, that are lost just before they send."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import wait_until

TIMES = {"RUNSCONSOLE_LEASE_SECONDS": 2, "EFFECT_TIMEOUT": 2}


def writes(receiver):
    return [write.body for write in receiver.writes if "read" not in write.body]


@pytest.fixture
def about_to_send(bench_on, doorstep):
    def begin(site, spawn=None, **env):
        bench, gate = bench_on(site, **TIMES), doorstep.hold_after_commit()
        run = bench.start("write", name="A")
        worker = (spawn or bench.container)(**env)
        gate.wait()
        return bench, run, worker

    return begin


def test_a_killed_container_s_write_is_looked_up_and_made_with_no_person(
    server_site, about_to_send, receiver
):
    bench, run, worker = about_to_send(server_site)

    worker.kill()
    worker.wait()
    assert not server_site.show(run)["worker_alive"]
    bench.container()

    assert bench.wait_for(run, "recovered", "blocked") == "recovered"
    assert writes(receiver) == ["A"]


@pytest.mark.parametrize("cut", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_frozen_worker_is_killed_by_its_timer_before_its_write_is_sent_again(
    server_site, about_to_send, receiver, doorstep, cut
):
    bench, run, frozen = about_to_send(server_site)
    was_dead = []
    receiver.before_commit = lambda write: was_dead.append(frozen.poll())

    frozen.send_signal(signal.SIGSTOP)
    doorstep.heal()
    if cut:
        bench.cut_connections()
    bench.container()

    assert bench.wait_for(run, "recovered", "blocked") == "recovered"
    assert (writes(receiver), was_dead) == (["A"], [-signal.SIGKILL])


def test_a_worker_that_is_stopped_in_a_call_says_so_even_behind_a_pooler(
    pooled_site, about_to_send, receiver
):
    bench, run, worker = about_to_send(pooled_site, RUNSCONSOLE_SHUTDOWN_SECONDS="0.1")

    worker.terminate()
    assert worker.wait(60) == 0
    bench.container()

    assert bench.wait_for(run, "recovered", "blocked") == "recovered"
    assert writes(receiver) == ["A"]


@pytest.mark.long
@pytest.mark.parametrize(("is_direct", "state"), [(True, "recovered"), (False, "blocked")])
def test_behind_a_pooler_a_kill_is_proved_only_over_the_direct_address(
    pooled_site, about_to_send, receiver, is_direct, state
):
    direct = pooled_site.direct_url if is_direct else ""
    bench, run, worker = about_to_send(pooled_site, RUNSCONSOLE_DIRECT_DATABASE_URL=direct)

    worker.kill()
    bench.container()

    assert bench.wait_for(run, "recovered", "blocked") == state
    assert writes(receiver) == ["A"] * is_direct


@pytest.mark.long
@pytest.mark.parametrize("how", ["restart", "backend crash", "timeout"])
def test_a_paused_machine_is_not_taken_for_dead_when_the_server_ends_its_session(
    server_site, about_to_send, receiver, doorstep, how
):
    bench, run, paused = about_to_send(server_site, PAUSED_MACHINE="1")
    lifelines = "SELECT pid FROM pg_locks WHERE locktype = 'advisory'"

    paused.send_signal(signal.SIGSTOP)
    if how == "restart":
        server_site.postgres.restart()
    elif how == "backend crash":
        log = server_site.postgres.log
        starts = log.read_text().count("ready to accept")
        os.kill(server_site.query(lifelines)[0][0], signal.SIGKILL)
        wait_until(lambda: log.read_text().count("ready to accept") > starts)
    else:
        server_site.query("UPDATE runsconsole_worker SET lifeline_until = now()")
        bench.cut_connections()
    bench.container()

    assert bench.wait_for(run, "recovered", "blocked") == "blocked"
    assert bench.read(run, "cause") == "unproven_absent"
    doorstep.heal()
    paused.send_signal(signal.SIGCONT)
    bench.wait_for(run, "recovered")
    assert writes(receiver) == ["A"]


def test_a_hung_write_kills_no_worker_that_is_in_touch_and_goes_on_once_that_dies(
    server_site, about_to_send, receiver
):
    bench, run, worker = about_to_send(server_site)
    overrun = time.monotonic() + 2 + 2 + 0.5
    bench.cut_connections()

    bench.wait_for(run, "blocked")
    time.sleep(max(0, overrun - time.monotonic()))
    assert (worker.poll(), bench.read(run, "cause")) == (None, "unproven_absent")
    worker.kill()
    bench.container()

    bench.wait_for(run, "recovered")
    assert writes(receiver) == ["A"]


@pytest.mark.long
def test_an_outage_of_the_database_kills_no_worker_whose_write_is_on_time(
    server_site, bench_on, receiver
):
    bench = bench_on(server_site, RUNSCONSOLE_LEASE_SECONDS=1)
    gate = receiver.hold_after_commit(when=lambda write: write.body == "A")
    run, worker = bench.start("write", name="A"), bench.container()
    gate.wait()

    server_site.postgres.stop()
    time.sleep(4)
    server_site.postgres.start()
    gate.release()

    bench.wait_for(run, "completed", "recovered")
    assert (worker.poll(), writes(receiver)) == (None, ["A"])


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("unshare"), reason="It needs root.")
def test_a_worker_that_is_a_container_s_first_process_is_killed_by_its_timer_too(
    server_site, about_to_send
):
    def first_process():
        command = ["unshare", "--pid", "--fork", sys.executable, "-m", "runsconsole", "worker"]
        place = {"cwd": server_site.folder, "env": server_site.env, "start_new_session": True}
        process = subprocess.Popen(command, **place)
        process.log = Path(os.devnull)
        server_site.processes.append(process)
        return process

    def child_of(pid):
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

    _, _, container = about_to_send(server_site, first_process)

    os.kill(child_of(child_of(container.pid)), signal.SIGSTOP)

    assert container.wait(60) == 128 + signal.SIGKILL
