"""The servers of a campaign, and the fork server from which its processes are forked."""

import json
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from campaign.terms import SILENCE
from tests.support.servers import PgBouncer, Postgres, Redis
from tests.support.site import Site

TEMPLATE = "migrated"


class Stage:
    def __init__(self, site: Site, postgres: Postgres, pooler: PgBouncer, redis: Redis) -> None:
        self.site, self.postgres, self.pooler, self.redis = site, postgres, pooler, redis
        self.log = site.folder / "processes.log"
        self._lock = threading.Lock()
        with self.log.open("ab") as log:
            self.fork_server = subprocess.Popen(
                [sys.executable, "-m", "campaign.inside.fork_server"],
                cwd=Path(__file__).parent.parent,
                env=site.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def fork(self, role: str, **settings: Any) -> int:
        """Returns the process's id, which stays its own until the stage closes."""
        assert self.fork_server.stdin
        assert self.fork_server.stdout
        with self._lock:
            print(json.dumps({"role": role, **settings}), file=self.fork_server.stdin, flush=True)
            answer = self.fork_server.stdout.readline()
        if not answer:
            raise RuntimeError(f"The fork server has ended:\n{self.log.read_text()[-4000:]}")
        return int(answer)


@contextmanager
def open_stage(folder: Path) -> Iterator[Stage]:
    with (
        Postgres() as postgres,
        PgBouncer(postgres) as pooler,
        Redis() as redis,
        Site(folder, database_url=postgres.create_database(TEMPLATE), redis_url=redis.url) as site,
    ):
        site.env |= {
            "DJANGO_SETTINGS_MODULE": "runsconsole.settings",
            "RUNSCONSOLE_SECRET_KEY": secrets.token_urlsafe(50),
            "RUNSCONSOLE_DATABASE_SECONDS": str(SILENCE),
            "RUNSCONSOLE_SWEEP_SECONDS": "0.4",
            "RUNSCONSOLE_SHUTDOWN_SECONDS": str(SILENCE),
        }
        stage = Stage(site, postgres, pooler, redis)
        with stage.fork_server:  # Once its input closes, it ends all that it has forked.
            yield stage
