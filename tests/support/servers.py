"""Throwaway PostgreSQL, PgBouncer and Redis servers, each with its own folder and loopback port.

with Postgres(fsync=True) as postgres, Redis() as redis:
    environment = {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.url}
"""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis
from psycopg import sql

from tests.support.ports import free_port
from tests.support.waiting import wait_until


class MissingProgram(Exception):
    """The server is not installed. The message says what to install."""


class Server:
    stop_signal = signal.SIGTERM
    crash_signal = signal.SIGKILL

    def __init__(self, *, fsync=False):
        self.fsync = fsync
        self.program = self._find_program()
        self.port = free_port()
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix=f"runsconsole-{self.program.name}-"))
        self.log = self.folder / "server.log"
        self._account = _unprivileged_account()
        if self._account:
            os.chown(self.folder, self._account["user"], self._account["group"])

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Return once the server answers. A restarted server keeps its port and its data."""
        if self.running:
            return self
        first_start = self.process is None
        for _ in range(3):
            self.process = self._launch(self._command())
            wait_until(lambda: not self.running or self._answers(), what=self.program.name)
            if self.running:
                return self
            if first_start:  # Another process may have taken the port meanwhile.
                self.port = free_port()
        raise RuntimeError(f"{self.program} did not start:\n{self.log.read_text()}")

    def stop(self):
        self._end(self.stop_signal)

    def crash(self):
        """End the server with no chance to save anything."""
        self._end(self.crash_signal)

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        """End the server and delete its data."""
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _end(self, how):
        if self.running:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)  # A test may have frozen it.
            self.process.wait(60)

    def _launch(self, command):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )


class Postgres(Server):
    stop_signal = signal.SIGINT
    # An immediate shutdown: no checkpoint, so the next start goes through crash recovery.
    # SIGKILL would end the postmaster alone and leave its backends serving their clients.
    crash_signal = signal.SIGQUIT

    @property
    def url(self):
        return self.database_url("postgres")

    def database_url(self, name):
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"

    def create_database(self, name=None, *, template="template1"):
        """Return the new database's URL."""
        name = name or f"db_{uuid.uuid4().hex}"
        self._execute("CREATE DATABASE {} TEMPLATE {}", name, template)
        return self.database_url(name)

    def drop_database(self, name):
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", name)

    def _execute(self, statement, *names):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))

    def _find_program(self):
        # Debian keeps the server's programs off PATH, in one folder for each version.
        debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
        for initdb in filter(None, [shutil.which("initdb"), newest]):
            if (server := Path(initdb).resolve().with_name("postgres")).exists():
                return server
        raise MissingProgram("PostgreSQL is not installed (Debian: apt install postgresql).")

    def _command(self):
        data = self.folder / "data"
        if not data.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"]
            if self._launch([self.program.with_name("initdb"), *options, data]).wait():
                raise RuntimeError(f"initdb failed:\n{self.log.read_text()}")
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 200,
            # A shutdown can wait this long for a client that was frozen while it connected.
            "authentication_timeout": 20,
            "fsync": "on" if self.fsync else "off",
        }
        return [self.program, "-D", data, *(f"--{key}={value}" for key, value in settings.items())]

    def _answers(self):
        try:
            with psycopg.connect(self.url, connect_timeout=5) as connection:
                (folder,) = connection.execute("SHOW data_directory").fetchone()
        except psycopg.OperationalError:
            return False
        return self.folder.name in folder


class PgBouncer(Server):
    """Transaction pooling in front of every database of a `Postgres`."""

    def __init__(self, postgres, *, pool_size=20):
        self.postgres, self.pool_size = postgres, pool_size
        super().__init__()

    def database_url(self, name):
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"

    def in_front_of(self, url):
        """The address of the same database through the pooler."""
        return self.database_url(url.rpartition("/")[2])

    def _find_program(self):
        if found := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin"):
            return Path(found)
        raise MissingProgram("PgBouncer is not installed (Debian: apt install pgbouncer).")

    def _command(self):
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "default_pool_size": self.pool_size,
            "max_client_conn": 500,
            "server_login_retry": 1,
            "log_connections": 0,
            "log_disconnections": 0,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.postgres.port} user=postgres"]
        lines += ["[pgbouncer]", *(f"{key} = {value}" for key, value in settings.items())]
        file = self.folder / "pgbouncer.ini"
        file.write_text("\n".join(lines) + "\n")
        file.chmod(0o644)
        self.log.write_bytes(b"")  # `_answers` reads it.
        return [self.program, file]

    def _answers(self):
        return "process up" in self.log.read_text()


class Redis(Server):
    """Forgets everything when it ends, unless `fsync` is on."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url, socket_timeout=30)

    def create_database(self, number=0):
        """Empty one of the numbered databases and return its URL."""
        url = f"redis://127.0.0.1:{self.port}/{number}"
        with redis.Redis.from_url(url, socket_timeout=30) as client:
            client.flushdb()
        return url

    def _find_program(self):
        if found := shutil.which("redis-server"):
            return Path(found)
        raise MissingProgram("Redis is not installed (Debian: apt install redis-server).")

    def _command(self):
        keep = ["--appendonly", "yes", "--appendfsync", "always"] if self.fsync else []
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *keep]

    def _answers(self):
        try:
            with self.client() as client:
                return client.ping() and client.info("server")["process_id"] == self.process.pid
        except redis.RedisError:
            return False


def _unprivileged_account():
    """Popen's arguments for leaving root, as whom PostgreSQL refuses to run."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
