"""A project's ordinary prefork `celery worker`, on PostgreSQL and Redis."""

import json
import os
import signal
import uuid

import pytest

from tests.support import wait_until
from tests.system.embedding.host import Host

CELERY = """
    import os

    from celery import Celery

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mysite.settings")
    app = Celery("mysite", broker=os.environ["REDIS_URL"])
    app.conf.update(task_time_limit=1, task_soft_time_limit=0.5)

    @app.task
    def touch(name):
        open(name, "w").close()

    @app.task(time_limit=5)
    def overrun():
        import signal
        import time

        signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # The soft limit's signal.
        open("overrunning", "w").close()
        time.sleep(600)
"""
WORKFLOWS = """
    import os
    import time
    from pathlib import Path

    import httpx

    from mysite.celery import touch
    from runsconsole import ABSENT, effect

    @effect("Post", timeout=120, trust_absent=True)
    def post(op, url):
        httpx.post(url, json=os.getpid(), headers={"Idempotency-Key": op.key}, timeout=120)

    @post.verify
    def was_posted(op, url):
        return httpx.get(url, params={"key": op.key}).is_success or ABSENT

    @workflow("posts")
    def posts(run, url):
        run.effect("Post", post, url)

    @workflow("slow")
    def slow(run):
        run.sleep("A timer, which only a sweep can end", 0.2)
        run.step("Outlast the project's time limit", time.sleep, 2)
        run.step("Send a task of the project's", lambda: touch.delay("touched").id)

    @workflow("nap")
    def nap(run):
        run.sleep("A timer", 0.2)

    @workflow("endless")
    def endless(run):
        while not Path("enough").exists():
            run.step("Tick", time.sleep, 0.05)
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory, postgres, redis):
    urls = {
        "database_url": postgres.start().create_database(f"host_{uuid.uuid4().hex}"),
        "redis_url": redis.start().create_database(),
    }
    with Host(tmp_path_factory.mktemp("host"), **urls) as host:
        host.create().follow_the_manual_s_python()
        host.append("mysite/celery.py", CELERY)
        host.append("mysite/__init__.py", "from mysite.celery import app as celery_app")
        host.append("mysite/workflows.py", WORKFLOWS)
        host.manage("migrate", "--skip-checks")
        yield host
        print(host.logs())


def celery_worker(host, *options):
    quiet = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    return host.spawn("-m", "celery", "-A", "mysite", "worker", "-c2", "-linfo", *quiet, *options)


def start(host, name, **given):
    return host.manage("runsconsole", "start", name, "--input", json.dumps(given)).stdout.strip()


def state(host, run_id):
    return host.query("SELECT state FROM runsconsole_run WHERE id = %s", [run_id])[0][0]


def stop(worker):
    worker.terminate()
    assert worker.wait(120) == 0


def test_prefork_executes_sweeps_survives_a_killed_child_and_hands_runs_back(host, receiver):
    worker = celery_worker(host)
    slow = start(host, "slow")
    wait_until((host.folder / "touched").exists, 120)
    wait_until(lambda: state(host, slow) == "completed", 120)
    assert "Task runsconsole.advance" in worker.log.read_text()

    gate = receiver.hold_after_commit()
    posts = start(host, "posts", url=receiver.url)
    gate.wait()
    (child,) = (write.body for write in receiver.writes)
    assert child != worker.pid
    os.kill(child, signal.SIGKILL)
    gate.release()
    wait_until(lambda: state(host, posts) == "recovered", 120)
    assert len(receiver.writes) == 1

    endless = start(host, "endless")
    wait_until(lambda: state(host, endless) == "running", 120)
    stop(worker)
    assert state(host, endless) == "queued"

    (host.folder / "enough").touch()
    worker = celery_worker(host, "--pool=threads")
    wait_until(lambda: state(host, endless) == "completed", 120)
    stop(worker)


def test_a_worker_of_another_queue_leaves_runs_to_ours_which_leaves_tasks_alone(host):
    (host.folder / "touched").unlink(missing_ok=True)
    workers = "SELECT count(*) FROM runsconsole_worker"
    before, mailer = host.query(workers), celery_worker(host, "--queues=mail")
    slow = start(host, "slow")
    wait_until(lambda: "ready." in mailer.log.read_text(), 120)
    stop(mailer)
    assert (state(host, slow), host.query(workers)) == ("queued", before)

    ours = host.spawn("manage.py", "runsconsole", "worker")
    wait_until(lambda: state(host, slow) == "completed", 120)
    stop(ours)
    assert not (host.folder / "touched").exists()


def test_a_task_that_is_killed_for_overrunning_takes_no_run_with_it(host, receiver):
    worker, gate = celery_worker(host, "-c1"), receiver.hold_after_commit()
    # Several, so that the pool's one process is never free for the run.
    host.manage(
        "shell", "-c", "from mysite.celery import overrun as t; [t.delay() for _ in '1234']"
    )
    wait_until((host.folder / "overrunning").exists, 120)
    posts = start(host, "posts", url=receiver.url)
    gate.wait()

    kills = worker.log.read_text().count("Hard time limit")
    wait_until(lambda: worker.log.read_text().count("Hard time limit") > kills, 120)
    gate.release()

    wait_until(lambda: state(host, posts) in ("completed", "recovered"), 120)
    assert (state(host, posts), len(receiver.writes)) == ("completed", 1)
    (standby,) = (write.body for write in receiver.writes)
    os.killpg(worker.pid, signal.SIGKILL)
    gone = "SELECT dead_at FROM runsconsole_worker WHERE pid = %s"
    wait_until(lambda: host.query(gone, [standby])[0][0], 60)


def test_starts_and_timers_go_on_while_the_broker_is_frozen(host, redis):
    redis.create_database()
    worker = celery_worker(host, "--pool=threads")
    wait_until(lambda: "ready." in worker.log.read_text(), 120)

    redis.process.send_signal(signal.SIGSTOP)
    try:
        nap = host.manage("runsconsole", "start", "nap", timeout=60).stdout.strip()
        wait_until(lambda: state(host, nap) == "completed", 60)
    finally:
        redis.process.send_signal(signal.SIGCONT)
    stop(worker)
