"""A site that was given no key, on PostgreSQL, where each data folder makes up its own."""

import subprocess
import sys
from typing import Annotated

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from ledger.models import Checkpoint
from runs.authoring.sensitive import Sensitive, Use
from runs.lifecycle.signals import send_signal
from runs.starting import start

pytestmark = pytest.mark.both_databases


@pytest.fixture
def use_folder(db, settings, monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one data folder.")
    monkeypatch.setattr(Use, "seen", False)

    def use(key):
        settings.SECRET_KEY = settings.DATA_FOLDER_KEY = key

    return use


def counts(run):
    return [run.step("Count", len, "abc"), run.wait_for("go")]


def digest_of(run, name):
    return Checkpoint.objects.of(run).get(name=name).digest


def test_a_run_with_nothing_secret_goes_on_in_another_folder(engine, use_folder):
    use_folder("first")
    flow = engine.deploy(counts)
    run = engine.settle(start(flow, key="one"))
    use_folder("second")
    send_signal(run.pk, "go")

    assert start(flow, key="one") == run
    assert engine.settle(run).result == "[3,null]"


@pytest.mark.parametrize("why", ["the code marks values", "the key was given"])
def test_otherwise_all_digests_are_keyed(engine, use_folder, settings, why):
    found = set()
    for key in ("first", "second"):
        use_folder(key)
        if why == "the key was given":
            settings.DATA_FOLDER_KEY = None
        else:
            Use.seen = True
        found.add(digest_of(engine.play(counts), "Count"))

    assert len(found) == 2


def test_a_secret_that_such_a_run_meets_after_all_is_keyed(engine, use_folder):
    def pin() -> Annotated[str, Sensitive]:
        return "4711"

    def flow(run):
        run.step("Row", str, run.step("Group", Group.objects.get))
        run.step("Count", len, run.step("PIN", pin))

    Group.objects.create(name="staff")
    runs = []
    for key in ("first", "second"):
        use_folder(key)
        runs.append(engine.play(flow))

    assert [run.state for run in runs] == ["completed"] * 2
    assert [len({digest_of(run, name) for run in runs}) for name in ("Group", "Row", "Count")] == [
        1,
        2,
        2,
    ]


def test_only_importing_the_mark_counts_as_its_use():
    program = """
import runsconsole
from runs.authoring.sensitive import Use
print(Use.seen)
from runsconsole import Sensitive
print(Use.seen)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)

    assert done.stdout.split() == [b"False", b"True"]
