"""Installs a version on a host. The undo has a lookup too, so a rollback survives a crash."""

from runsconsole import ABSENT, Absent, Operation, effect
from runsconsole.demo.scenarios import services
from runsconsole.effects.http import fetch, send


@effect("Install version", describe="Install {version} on {host}")
def install(op: Operation, host: str, version: str, commit: str) -> str:
    """Returns the version that it replaced."""
    return _change(op, "installs", {"host": host, "version": version, "commit": commit})


@install.undo("Restore previous version", describe="Take {version} off {host}")
def restore(op: Operation, host: str, version: str, commit: str) -> str:
    return _change(op, "restores", {"install": op.undoes})


@install.verify
@restore.verify
def find_change(op: Operation, host: str, version: str, commit: str) -> str | Absent:
    url = f"{services.address()}/fleet/changes/lookup"
    request = services.client.build_request("GET", url, params={"key": op.key})
    change = fetch(op, services.client, request).json()
    return ABSENT if change is None else str(change["previous"])


def _change(op: Operation, kind: str, body: dict[str, str]) -> str:
    request = services.client.build_request("POST", f"{services.address()}/fleet/{kind}", json=body)
    return str(send(op, services.client, request).json()["previous"])
