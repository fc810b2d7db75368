"""The help desk. It drops no repeat, so one would show. A fault's subject is `TICKET/KIND`."""

from pathlib import Path

from runsconsole.demo.sandbox.records import Record, RecordFile
from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard

_KINDS = ("note", "refund", "reversal", "reply")


class Helpdesk:
    def __init__(self, folder: Path) -> None:
        self._tickets = RecordFile(folder / "tickets.jsonl")
        self._actions = RecordFile(folder / "ticket_actions.jsonl")
        self._faults = Switchboard()

    def routes(self) -> Routes:
        return {
            ("POST", "/tickets"): self._open,
            ("GET", "/ticket"): lambda request: Reply(self._ticket(request)),
            ("POST", "/actions"): self._act,
            ("GET", "/actions"): lambda request: Reply(self._actions.all()),
            ("GET", "/actions/lookup"): self._find,
            **self._faults.routes(),
        }

    def _open(self, request: Request) -> Reply:
        fields = {name: request.field(name, str) for name in ("text", "paid")}
        return Reply(self._tickets.append(request.field("ticket", str), fields), 201)

    def _ticket(self, request: Request) -> Record:
        name = request.field("ticket", str)
        if ticket := self._tickets.find(name):
            return ticket
        raise Refusal(404, f"There is no ticket {name}.")

    def _act(self, request: Request) -> Reply:
        key, ticket, kind = request.key, self._ticket(request)["key"], request.field("kind", str)
        if kind not in _KINDS:
            raise Refusal(422, f"kind must be one of {', '.join(_KINDS)}.")
        fields = {"ticket": ticket, "kind": kind, "content": request.field("content", str)}
        return self._faults.write(
            f"{ticket}/{kind}", lambda: Reply(self._actions.append(key, fields), 201)
        )

    def _find(self, request: Request) -> Reply:
        record = self._actions.find(request.field("key", str))
        self._faults.before_lookup(f"{record['ticket']}/{record['kind']}" if record else "")
        return Reply(record)
