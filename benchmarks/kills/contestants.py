"""Who takes part: what each needs before its worker starts, and how it says what it left open."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.peers import find_temporal
from tests.support.ports import free_port

PROGRAMS = "benchmarks.kills.programs"


@dataclass
class Contestant:
    label: str
    engine: str
    variant: str

    @contextmanager
    def prepared(self, site):
        """Yields the worker's command."""
        yield [sys.executable, "-m", f"{PROGRAMS}.{self.engine}", self.variant]

    def left_for_a_person(self, site, output):
        return json.loads(output.splitlines()[-1])


class Temporal(Contestant):
    @contextmanager
    def prepared(self, site):
        port = site.env["KILLS_TEMPORAL_PORT"] = str(free_port())
        server = [find_temporal(), "server", "start-dev", "--headless", "--log-level", "never"]
        server += ["--ip", "127.0.0.1", "--port", port, "--db-filename", site.folder / "temporal"]
        with (
            subprocess.Popen(server, stdout=subprocess.DEVNULL) as process,
            super().prepared(site) as command,
        ):
            try:
                yield command
            finally:
                process.kill()


class Ours(Contestant):
    @contextmanager
    def prepared(self, site):
        site.env["RUNSCONSOLE_WORKFLOWS"] = f"{PROGRAMS}.ours"
        site.cli("migrate")
        site.cli("start", "invoices", "--input", json.dumps({"variant": self.variant}))
        yield [sys.executable, "-m", "runsconsole", "worker", "--until-idle"]

    def left_for_a_person(self, site, output):
        """The items that the run's open blockers name, as an operator is shown them."""
        ((run,),) = site.query("SELECT id FROM runsconsole_run")
        return [int(each["item"]) for each in site.show(run)["blockers"]]


CONTESTANTS = [
    Ours("Runs Console, no lookup", "ours", "plain"),
    Ours("Runs Console, lookup", "ours", "lookup"),
    Contestant("DBOS", "dbos", "plain"),
    Contestant("DBOS, lookup", "dbos", "lookup"),
    Contestant("DBOS, wait and lookup", "dbos", "wait"),
    Contestant("LangGraph", "langgraph", "plain"),
    Contestant("LangGraph, lookup", "langgraph", "lookup"),
    Contestant("LangGraph, wait and lookup", "langgraph", "wait"),
    Temporal("Temporal", "temporal", "plain"),
    Temporal("Temporal, one attempt", "temporal", "once"),
    Temporal("Temporal, lookup", "temporal", "lookup"),
    Contestant("CTRLRun", "ctrlrun", "plain"),
    Contestant("CTRLRun, lookup", "ctrlrun", "lookup"),
]
