"""Imports everything once, then forks a process for each line of input: a kill costs little."""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from django.db import connection

from campaign.terms import LEASE

_LOADED_LATE = (
    *(
        "runs.worker.entry_point",
        "runsconsole.consumer",
        "campaign.inside.agent",
        "campaign.inside.people",
        "campaign.inside.worker",
    ),
    *("celery.apps.worker", "celery.concurrency.thread", "celery.worker.components"),
    *("celery.worker.autoscale", "celery.worker.strategy", "celery.app.amqp", "celery.app.log"),
    *("celery.app.control", "celery.app.events", "celery.backends.base", "kombu.transport.redis"),
)


def main() -> None:
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()
    for module in _LOADED_LATE:
        importlib.import_module(module)
    gc.freeze()
    # None is waited for before the end, so no other process can be given its id meanwhile.
    children = []
    try:
        for line in sys.stdin:
            if (pid := os.fork()) == 0:
                _live(**json.loads(line))
            children.append(pid)
            print(pid, flush=True)
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _live(role: str, **settings: Any) -> None:
    try:
        os.setsid()  # Like a worker that was started by itself.
        os.dup2(2, 1)
        if role != "nothing":
            _install(settings.pop("release"))
            _connect(*(settings.pop(name) for name in ("environment", "broker", "receiver")))
            importlib.import_module(f"campaign.inside.{role}").main(**settings)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _install(release: int) -> None:
    """As in a new container: an empty data folder, and a copy of one release's workflows."""
    folder = Path(os.environ["RUNSCONSOLE_HOME"], str(os.getpid()))
    folder.mkdir()
    source = Path(__file__).with_name("workflows.py").read_text()
    code = source.replace("\nRELEASE = 0\n", f"\nRELEASE = {release}\n")
    (folder / "deployed.py").write_text(code)
    sys.path.insert(0, str(folder))
    os.environ.update(RUNSCONSOLE_HOME=str(folder / "data"), RUNSCONSOLE_WORKFLOWS="deployed")


def _connect(environment: dict[str, str], broker: int, receiver: int) -> None:
    from campaign.inside import line
    from runsconsole.celery import app
    from runsconsole.settings.database import postgres_settings

    # Only now: the lease also limits a pause within a transaction, such as a migration's.
    os.environ.update(environment, RUNSCONSOLE_LEASE_SECONDS=str(LEASE))
    del connection.settings_dict["OWN_SESSIONS"]  # Behind a pooler, nothing replaces it.
    connection.settings_dict.update(postgres_settings(environment["DATABASE_URL"]))
    app.conf.broker_url = f"redis://127.0.0.1:{broker}/0"
    line.World.port = receiver


if __name__ == "__main__":
    main()
