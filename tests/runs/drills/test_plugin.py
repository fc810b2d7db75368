import subprocess
import sys

import pytest

from ledger.errors import Refused
from runs.authoring.workflows import workflow
from runs.drills.kinds import ADVICE
from tests.support.environment import clean_environment
from tests.system.docs.samples import ROOT, blocks

UNUSED = """
import sys

at_start = set(sys.modules)

def test_nothing_of_ours_is_imported():
    assert "pytest_runsconsole" in sys.modules
    assert not {"django", "ledger", "runs", "runsconsole"} & at_start
"""


def test_the_manuals_sample_passes_without_pytest_django_and_others_pay_nothing(tmp_path):
    [sample] = [block.code for block in blocks("docs/drills.md") if block.language == "python"]
    (tmp_path / "test_1.py").write_text(UNUSED)
    (tmp_path / "test_2.py").write_text(sample)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pytest_runsconsole"]
    env = clean_environment() | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )

    assert "3 passed" in done.stdout, done.stdout + done.stderr
    assert not (tmp_path / ".runsconsole").exists()


def test_the_manual_names_every_kind_of_finding():
    text = (ROOT / "docs/drills.md").read_text()

    assert [kind for kind in ADVICE if f"`{kind}`" not in text] == []


def test_the_fixture_sends_back_rejects_and_recovers(runs_console):
    @workflow("reviewed")
    def reviewed(run):
        run.review("Second", run.review("First", "draft").feedback)

    run = runs_console.send_back(runs_console.start(reviewed), "Shorter.")

    assert runs_console.reject(run, "No.").cause == "approval_rejected"
    with pytest.raises(Refused, match="Nothing waits"):
        runs_console.approve(run)
    assert runs_console.recover(run, "terminate").state == "failed_closed"
    with pytest.raises(Refused, match="no result"):
        runs_console.result(run)
