"""No Docker engine is needed: Compose reads the file, and the services' own commands run here."""

import json
import re
import secrets
import shutil
import subprocess
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.support import free_port, wait_until
from tests.support.environment import clean_environment
from tests.support.fixtures.programs import missing

ROOT = Path(__file__).parents[3]
GIVEN = {
    "RUNSCONSOLE_SECRET_KEY": secrets.token_hex(32),
    "POSTGRES_PASSWORD": secrets.token_hex(16),
    "RUNSCONSOLE_URL": "https://runs.example.com",
    "RUNSCONSOLE_WORKFLOWS": "site_workflows",
}
PROXIED = {"Host": "runs.example.com", "X-Forwarded-Proto": "https"}


@pytest.fixture
def config(tmp_path):
    if shutil.which("docker-compose"):
        compose = ["docker-compose"]
    else:
        compose = ["docker", "compose"]
        known = shutil.which("docker") and subprocess.run([*compose, "version"], check=False)
        if not known or known.returncode:
            missing("Docker Compose 2 is not installed (conda-forge: docker-compose).")

    def read(given):
        shutil.copy(ROOT / "docker-compose.yml", tmp_path)
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in given.items()))
        command, env = [*compose, "config", "--format", "json"], clean_environment()
        env.pop("POSTGRES_PASSWORD", None)
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )

    return read


@pytest.mark.parametrize("name", ["RUNSCONSOLE_SECRET_KEY", "POSTGRES_PASSWORD"])
def test_no_secret_has_a_default(config, name):
    done = config({key: value for key, value in GIVEN.items() if key != name})

    assert done.returncode
    assert name in done.stderr


def test_a_setting_in_the_env_file_is_used(config):
    own = {
        "RUNSCONSOLE_SHUTDOWN_SECONDS": "300",
        "RUNSCONSOLE_LEASE_SECONDS": "20",
        "DATABASE_URL": "postgres://runs@db.example.com/runs",
        "REDIS_URL": "redis://cache.example.com/2",
    }
    worker = json.loads(config(GIVEN | own).stdout)["services"]["worker"]

    assert own.items() <= worker["environment"].items()
    assert worker["stop_grace_period"] == "5m15s"


def test_the_build_context_holds_all_that_the_wheel_is_made_of():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]

    assert {f"!{name}" for name in needed} <= set((ROOT / ".dockerignore").read_text().split())


@pytest.mark.parametrize("key", ["", "short"])
def test_production_refuses_to_start_without_a_good_key(blank_site, key):
    env = GIVEN | {"RUNSCONSOLE_PRODUCTION": "1", "RUNSCONSOLE_SECRET_KEY": key}
    done = blank_site.cli("web", "--port", "0", env=env, check=False)

    assert (done.returncode, list(blank_site.home.iterdir())) == (1, [])
    assert "RUNSCONSOLE_SECRET_KEY" in done.stderr


def test_the_services_run_a_workflow_and_hand_it_over(
    config, blank_site, postgres, redis, receiver
):
    site, port = blank_site, str(free_port())
    services = json.loads(config(GIVEN).stdout)["services"]
    web, worker, migrate = (services[name] for name in ("web", "worker", "migrate"))
    assert web["environment"] == worker["environment"] == migrate["environment"]
    assert web["volumes"] == worker["volumes"]
    assert worker["stop_grace_period"] == "1m15s"
    assert int(worker["environment"]["RUNSCONSOLE_SHUTDOWN_SECONDS"]) < 75
    assert re.search("^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    postgres._execute(f"CREATE ROLE runsconsole LOGIN PASSWORD '{GIVEN['POSTGRES_PASSWORD']}'")
    postgres._execute("CREATE DATABASE runsconsole OWNER runsconsole")
    here = {
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "redis:6379": f"127.0.0.1:{redis.port}",
        "^5432$": str(postgres.port),
        "^6379$": str(redis.port),
        "^/data$": str(site.home),
        r"^0\.0\.0\.0$": "127.0.0.1",
        "^8000$": port,
    }

    def local(word):
        for there, instead in here.items():
            word = re.sub(there, instead, word)
        return word

    def arguments(command):
        assert command[0] == "runsconsole"
        return map(local, command[1:])

    def healthy(service):
        command = service["healthcheck"]["test"][1:]
        if command[0] == "runsconsole":
            return not site.cli(*arguments(command), check=False).returncode
        program = shutil.which(command[0]) or postgres.program.with_name(command[0])
        return not subprocess.run([program, *map(local, command[1:])], check=False).returncode

    site.write_workflows((ROOT / "tests/system/faults/workflows.py").read_text())
    site.env |= {name: local(value) for name, value in web["environment"].items()}
    site.env["RECEIVER"] = receiver.url
    site.cli(*arguments(migrate["command"]))
    sign_on = {
        f"RUNSCONSOLE_OIDC_{name}": "unused" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")
    }
    site.cli("check", "--deploy", "--fail-level", "WARNING", env=sign_on)
    assert not healthy(worker)
    server = site.spawn(*arguments(web["command"]))
    gate = receiver.hold_after_commit(when=lambda write: write.body == 2)
    first = site.spawn(*arguments(worker["command"]))
    site.cli("start", "invoices", "--input", '{"count": 20}')
    gate.wait()
    second = site.spawn(*arguments(worker["command"]))
    first.terminate()
    wait_until(lambda: "is ready" in second.log.read_text(), 120)
    gate.release()

    assert first.wait(60) == 0
    wait_until(lambda: site.query("SELECT state FROM runsconsole_run") == [("completed",)], 120)
    events = site.query("SELECT kind, actor FROM runsconsole_audit_event")
    assert len({actor for kind, actor in events if kind == "claimed"}) == 2
    assert "crash" not in dict(events)
    assert [write.body for write in receiver.writes] == list(range(20))
    assert [name for name, service in services.items() if not healthy(service)] == []

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        page = client.get("/login/", headers=PROXIED)
        assert "Secure" in page.headers["Set-Cookie"]
        assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
        sheet = re.search(r'/static/[^"]*\.css', page.text)[0]
        assert client.get(sheet, headers=PROXIED).status_code == 200
        assert client.get("/login/", headers={"Host": "runs.example.com"}).status_code == 301
        assert client.get("/login/").status_code == 400
        postgres.stop()
        assert [client.get(url).status_code for url in ("/healthz", "/readyz")] == [200, 503]
        postgres.start()
        assert client.get("/readyz").status_code == 200
    server.terminate()
    assert server.wait(60) == 0
