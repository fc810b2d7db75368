"""An identity provider. It writes down every check and every reset, repeats included."""

from pathlib import Path

from runsconsole.demo.sandbox.records import Record, RecordFile
from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard


class Identity:
    def __init__(self, folder: Path) -> None:
        self._customers = RecordFile(folder / "customers.jsonl")
        self._checks = RecordFile(folder / "identity-checks.jsonl")
        self._resets = RecordFile(folder / "credential-resets.jsonl")
        self._sign_outs = RecordFile(folder / "sign-outs.jsonl")
        self._faults = Switchboard()

    def routes(self) -> Routes:
        return {
            ("GET", "/verification"): self._verify,
            ("GET", "/account"): self._account,
            ("POST", "/resets"): lambda asked: self._write(asked, self._resets, "channel"),
            ("GET", "/resets/lookup"): lambda asked: self._find(asked, self._resets),
            ("POST", "/sign-outs"): lambda asked: self._write(asked, self._sign_outs, "session"),
            ("GET", "/sign-outs/lookup"): lambda asked: self._find(asked, self._sign_outs),
            # The provider's own side.
            ("PUT", "/account"): self._enrol,
            ("GET", "/checks"): lambda _: Reply(self._checks.all()),
            ("GET", "/resets"): lambda _: Reply(self._resets.all()),
            ("GET", "/sign-outs"): lambda _: Reply(self._sign_outs.all()),
            **self._faults.routes(),
        }

    def _verify(self, request: Request) -> Reply:
        customer = self._customer(request)
        return Reply(self._checks.append(customer["key"], {"verified": customer["verified"]}))

    def _account(self, request: Request) -> Reply:
        customer = self._customer(request)
        name = customer["key"]
        ended = {each["session"] for each in self._sign_outs.all() if each["customer"] == name}
        account = {"sessions": [each for each in customer["sessions"] if each not in ended]}
        # A read, but it takes faults, so that a worker can be caught just after the check.
        return self._faults.write(name, lambda: Reply(account))

    def _write(self, request: Request, records: RecordFile, detail: str) -> Reply:
        key, name = request.key, self._customer(request)["key"]
        fields = {"customer": name, detail: request.field(detail, str)}
        return self._faults.write(name, lambda: Reply(records.append(key, fields), 201))

    def _find(self, request: Request, records: RecordFile) -> Reply:
        return self._faults.look_up(records.find(request.field("key", str)), "customer")

    def _enrol(self, request: Request) -> Reply:
        fields = {
            "verified": request.field("verified", bool, True),
            "sessions": request.field("sessions", list, []),
        }
        return Reply(self._customers.append(request.field("customer", str), fields))

    def _customer(self, request: Request) -> Record:
        name = request.field("customer", str)
        if versions := [each for each in self._customers.all() if each["key"] == name]:
            return versions[-1]
        raise Refusal(404, f"There is no customer {name}.")
