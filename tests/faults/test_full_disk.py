"""A database on a small file system, which is then really filled."""

import os
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest

from runs.disk import FULL
from tests.support import wait_until
from tests.support.site import Site

PAGES = """
from django.contrib.auth import get_user_model
from django.test import Client

client = Client(headers={"host": "localhost"})
client.cookies["runsconsole_session"] = %r
for path in ("/", "/runs/", "/runs/%s/"):
    page = client.get(path)
    print("page", page.status_code, b"disk is full" in page.content)
"""
LOG_IN = """
from tests.support.people import logged_in

print(logged_in("operator").session.session_key)
"""


class Disk:
    def __init__(self, folder):
        self.folder, self.ballast = folder, folder / "ballast"

    def fill(self):
        with suppress(OSError), self.ballast.open("ab", buffering=0) as file:
            for _ in range(1024):
                file.write(bytes(1 << 16))

    def make_room(self):
        self.ballast.unlink(missing_ok=True)


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(prefix="runsconsole-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True, check=False).returncode:
            pytest.skip("It takes the right to mount a small file system.")
        yield Disk(Path(folder))
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["embedded", "postgres"])
def cramped(request, disk, tmp_path):
    with ExitStack() as stack:
        if request.param == "embedded":
            site = stack.enter_context(Site(tmp_path / "cramped"))
            site.home = disk.folder / "home"
            site.env["RUNSCONSOLE_HOME"] = str(site.home)
            site.home.mkdir()
            site.sqlite_file.write_bytes(request.getfixturevalue("site").sqlite_file.read_bytes())
        else:
            url = _database_on(disk, request.getfixturevalue("_migrated_server"), stack)
            site = stack.enter_context(Site(tmp_path / "cramped", database_url=url))
        site.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        stack.callback(disk.make_room)
        yield site
        print(site.logs())


def _database_on(disk, postgres, stack):
    """Its tables are on the small disk. The write-ahead log is not."""
    name, space = f"cramped_{uuid.uuid4().hex}", disk.folder / "space"
    space.mkdir()
    os.chown(space, postgres.folder.stat().st_uid, -1)
    server = stack.enter_context(psycopg.connect(postgres.start().url, autocommit=True))
    server.execute(f"CREATE TABLESPACE {name} LOCATION '{space}'")
    stack.callback(server.execute, f"DROP TABLESPACE {name}")
    server.execute(f"CREATE DATABASE {name} TEMPLATE migrated TABLESPACE {name}")
    stack.callback(postgres.drop_database, name)
    return postgres.database_url(name)


def test_a_full_disk_stops_runs_with_its_cause_and_they_go_on_when_there_is_room(
    cramped, disk, bench_on, receiver
):
    site, bench = cramped, bench_on(cramped, RUNSCONSOLE_LEASE_SECONDS=20)
    session = site.cli("shell", "-c", LOG_IN).stdout.split()[-1]
    gate = receiver.hold_after_commit(when=lambda write: write.body == 3)
    worker = bench.worker()
    run = bench.start("invoices", count=300)
    gate.wait()

    disk.fill()
    gate.release()
    wait_until(lambda: FULL in worker.log.read_text(), what="the cause in the worker's log")

    assert wait_until(lambda: FULL in site.cli("list").stderr)
    shown = site.cli("show", run)
    assert (FULL in shown.stderr, "invoices" in shown.stdout) == (True, True)
    pages = site.cli("shell", "-c", PAGES % (session, run)).stdout
    assert pages.count("page 200 True") == 3, pages
    sent = {write.key for write in receiver.writes}
    intended = {key for (key,) in site.query("SELECT key FROM runsconsole_effect")}
    assert sent <= intended
    assert len(sent) < 300

    disk.make_room()

    bench.wait_for(run, "completed", "recovered")
    assert [write.body for write in receiver.writes] == list(range(300))
    assert (bench.events("crash"), worker.poll()) == ([], None)
    assert any("disk was full" in message for message in bench.events("state"))
    assert site.cli("list").stderr == ""
