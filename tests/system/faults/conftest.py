import json
import uuid
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.receiver import Receiver


class Bench:
    """A site that runs `workflows.py` against the receivers."""

    def __init__(self, site, receiver, doorstep, **env):
        self.site = site
        site.write_workflows(Path(__file__).with_name("workflows.py").read_text())
        site.env |= {"RECEIVER": receiver.url, "DOORSTEP": doorstep.url}
        site.env |= {name: str(value) for name, value in env.items()}

    def start(self, workflow, **given):
        return self.site.cli("start", workflow, "--input", json.dumps(given)).stdout.strip()

    def worker(self):
        return self.site.spawn("worker")

    def container(self, **env):
        """A worker with a data folder of its own."""
        home = self.site.folder / f"container-{uuid.uuid4().hex[:6]}"
        key = (self.site.home / "secret_key").read_text().strip()
        own = {"RUNSCONSOLE_HOME": str(home), "RUNSCONSOLE_SECRET_KEY": key}
        return self.site.spawn("worker", env=own | env)

    def cut_connections(self):
        self.site.query(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )

    def read(self, run_id, columns="state"):
        sql = f"SELECT {columns} FROM runsconsole_run WHERE id = %s"
        (row,) = self.site.query(sql, [uuid.UUID(str(run_id)).hex])
        return row if len(row) > 1 else row[0]

    def wait_for(self, run_id, *states):
        def arrived():
            return (state := self.read(run_id)) in states and state

        return wait_until(arrived, 120, what=f"the state {states}")

    def events(self, kind):
        sql = "SELECT message FROM runsconsole_audit_event WHERE kind = %s ORDER BY id"
        return [message for (message,) in self.site.query(sql, [kind])]


@pytest.fixture
def doorstep():
    """Hears of each attempt after its intent is committed, and before it is sent."""
    with Receiver() as doorstep:
        yield doorstep


@pytest.fixture
def bench_on(receiver, doorstep):
    return lambda site, **env: Bench(site, receiver, doorstep, **env)
