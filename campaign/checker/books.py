"""What the database says, read with plain SQL."""

import json
import math
from collections import defaultdict
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import namedtuple_row


class Tenure(NamedTuple):
    """One worker's hold on a run, by the audit trail."""

    fence: int
    worker: str
    began: float
    ended: float


class Books:
    def __init__(self, db: psycopg.Connection[Any]) -> None:
        self._cursor = db.cursor(row_factory=namedtuple_row)
        runs = self.rows(
            "SELECT r.*, audit_count, audit_head FROM runsconsole_run r "
            "JOIN runsconsole_ledger l ON l.id = r.ledger_id"
        )
        self.runs = {run.ledger_id: run for run in runs}
        self._by_id = {run.id: run for run in runs}
        effects = self.rows(
            "SELECT ledger_id, path, key, state, attempts FROM runsconsole_effect ORDER BY 1"
        )
        self.effects = {e.key: e._replace(attempts=json.loads(e.attempts)) for e in effects}
        """By key. After a restart, as the newest run has them."""
        self.checkpoints = self.rows(
            "SELECT ledger_id, path, kind, arguments, value, seq >> 32 AS fence, at "
            "FROM runsconsole_checkpoint"
        )
        self.approvals = {str(a.id): a for a in self.rows("SELECT * FROM runsconsole_approval")}
        self.events = defaultdict[int, list[Any]](list)
        for event in self.rows("SELECT * FROM runsconsole_audit_event ORDER BY number"):
            self.events[event.ledger_id].append(event._replace(data=json.loads(event.data)))
        self.tenures = {
            ledger: _tenures(self.events[ledger], self.first_fence(run))
            for ledger, run in self.runs.items()
        }
        restarted = {run.restart_of_id for run in runs}
        self.last_runs = {
            self.name(run): run for run in runs if not (run.parent_id or run.id in restarted)
        }
        """By order, the run that has the last word on it."""

    def rows(self, sql: str) -> list[Any]:
        return self._cursor.execute(sql).fetchall()

    def name(self, row: Any) -> str:
        """Of the order that it belongs to."""
        return str(json.loads(self.runs[row.ledger_id].input)["name"])

    def first_fence(self, run: Any) -> int:
        """Before any claim. A restart counts on from the run before it."""
        return int(self._by_id[run.restart_of_id].fence + 1) if run.restart_of_id else 0

    def attempt(self, key: str, number: int) -> dict[str, Any]:
        attempts = self.effects[key].attempts if key in self.effects else []
        return attempts[number - 1] if number <= len(attempts) else {}

    def tenure_at(self, ledger: int, moment: float) -> Tenure | None:
        """What a restart has inherited was done under the lease of the run before it."""
        run = self.runs[ledger]
        if run.restart_of_id and moment < run.created_at.timestamp():
            return self.tenure_at(self._by_id[run.restart_of_id].ledger_id, moment)
        return next((t for t in self.tenures[ledger] if t.began <= moment <= t.ended), None)


def _tenures(events: list[Any], fence: int) -> list[Tenure]:
    tenures: list[Tenure] = []
    for event in events:
        if event.to_state == "running":
            fence += 1
            tenures.append(Tenure(fence, event.actor, event.at.timestamp(), math.inf))
        elif event.from_state == "running" and tenures:
            tenures[-1] = tenures[-1]._replace(ended=event.at.timestamp())
    return tenures
