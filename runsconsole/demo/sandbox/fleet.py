"""Hosts to deploy to. Every install and every restore is written down, repeats included."""

from pathlib import Path

from runsconsole.demo.sandbox.records import Record, RecordFile
from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard

HOSTS = ("web-1", "web-2", "web-3", "web-4")
FIRST_VERSION = "1.0.0"


class Fleet:
    def __init__(self, folder: Path) -> None:
        self._changes = RecordFile(folder / "deploys.jsonl")
        self._faults = Switchboard()

    def routes(self) -> Routes:
        return {
            ("GET", "/hosts"): lambda _: Reply(self._versions()),
            ("POST", "/installs"): self._install,
            ("POST", "/restores"): self._restore,
            ("GET", "/changes"): lambda _: Reply(self._changes.all()),
            ("GET", "/changes/lookup"): self._find,
            **self._faults.routes(),
        }

    def _versions(self) -> dict[str, str]:
        changed = {each["host"]: each["version"] for each in self._changes.all()}
        return dict.fromkeys(HOSTS, FIRST_VERSION) | changed

    def _install(self, request: Request) -> Reply:
        if (host := request.field("host", str)) not in HOSTS:
            raise Refusal(422, f"There is no host {host}.")
        build = {"version": request.field("version", str), "commit": request.field("commit", str)}
        return self._change(request.key, host, {"kind": "install", **build})

    def _restore(self, request: Request) -> Reply:
        """Put back what a host ran before the install that had this key."""
        install = self._changes.find(request.field("install", str))
        if install is None:
            raise Refusal(422, "There is no such install.")
        fields = {"kind": "restore", "version": install["previous"]}
        return self._change(request.key, install["host"], fields)

    def _change(self, key: str, host: str, fields: Record) -> Reply:
        def commit() -> Reply:
            before = {"host": host, "previous": self._versions()[host]}
            return Reply(self._changes.append(key, before | fields), 201)

        return self._faults.write(host, commit)

    def _find(self, request: Request) -> Reply:
        return self._faults.look_up(self._changes.find(request.field("key", str)), "host")
