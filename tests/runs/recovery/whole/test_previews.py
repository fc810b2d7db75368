"""What a preview names is what changes, and the receipt agrees with the database and the receiver.

A seed puts a stop somewhere in a workflow, and may mend its cause, pause the run or ask for a
rollback. Each action on offer is then taken from that same state, singly and in bulk.
"""

import os
import sqlite3
from copy import copy
from dataclasses import replace
from functools import partial
from random import Random

import pytest
from django.db import connection

from ledger.common import clock
from ledger.errors import Refused
from ledger.models import AuditEvent, Item
from runs.bulk import confirmation, entry_status, offers, queue, receipt, review, selections
from runs.inbox.groups import inbox
from runs.models import Run
from runs.models.causes import Cause
from runs.recovery import decisions, service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Request
from runs.search.query import Search
from tests.runs.recovery.whole.judge import ENDING, Judge, Moment
from tests.runs.recovery.whole.scenes import OTHERS, PLACES, TROUBLES, Scene

KINDS = (*Cause.values, *OTHERS)
SEEDS = [int(each) for each in os.environ.get("PREVIEW_SEEDS", "0").split(",")]


class Trial:
    def __init__(self, engine, kind, seed):
        self.engine, self.random = engine, Random(f"{kind} {seed}")
        self.bystander = (other := Scene(engine, "-bystander")).at("error")
        troubles = [*self.random.sample(TROUBLES, 5), *self.random.choices(TROUBLES[:5], k=2)]
        self.scene = Scene(engine, "-1", self.random.choice(PLACES), troubles)
        self.receivers = [self.scene.books, self.scene.stock, other.stock]
        run = self.scene.at(kind)
        self.twist = self.random.choice(["", "", "roll_back", "roll_back", "pause"])
        if self.twist and engine.options(run)[self.twist].available:
            engine.request(run, self.twist)
        if (
            run.needs_person_since
            and run.state != "awaiting_approval"
            and self.random.random() < 0.6
        ):
            self.scene.mend()
        self.run, self.before = engine.reload(run), Moment(self.receivers)
        self._saved = sqlite3.connect(":memory:")
        connection.connection.backup(self._saved)
        self._kept = [{k: copy(v) for k, v in vars(each).items()} for each in self.receivers]
        self.unaided = self.before
        if self.twist == "roll_back":  # A run that is still moving can leave its request behind.
            with clock.kept():
                engine.settle(run)
            self.unaided = Moment(self.receivers, artifacts=False)
            self.restore()

    def restore(self):
        self._saved.backup(connection.connection)
        for receiver, kept in zip(self.receivers, self._kept, strict=True):
            vars(receiver).update({k: copy(v) for k, v in kept.items()})

    def moves(self):
        """Each is its name and a function. Those of the inbox's buttons must find work to do."""
        options = self.engine.options(self.run)
        offered = [name for name, option in options.items() if option.available]
        found = [(name, partial(self.singly, options[name])) for name in offered]
        groups = inbox(self.engine.operator).groups
        for group in (each for each in groups if self.run in each.oldest):
            names = dict.fromkeys([*group.actions, offers.RECOMMENDED])
            found += [(f"{n}: {group}", partial(self.for_a_group, n, group)) for n in names]
        offered.append(offers.RECOMMENDED)
        found += [(f"{n}: runs", partial(self.for_runs, n)) for n in offered if n in offers.ON_RUNS]
        if Item.objects.of(self.run).unfinished().exists():
            names = (name for name in offered if name in offers.ON_ITEMS)
            found += [(f"{name}: items", partial(self.for_items, name)) for name in names]
        return found

    def judge(self, previews):
        judge = Judge(self.before, self.unaided, previews, has_saga=self.scene.place == "saga")
        judge.at_once(taken := Moment(self.receivers, artifacts=bool(judge.named["outdated"])))
        self.engine.settle(self.run)
        judge.afterwards(after := Moment(self.receivers))
        return taken, after

    def singly(self, option):
        about = {}
        if option.choices:
            step, item = self.random.choice(option.choices)
            about = {"step": step, "items": (item,) if item else ()}
            option = service.options(self.run, Request(option.name, **about))[option.name]
        request = self.scene.request(option, **about)
        option = service.options(self.run, request)[option.name]
        assert option.available, option.why_not
        if option.name == "roll_back" == self.twist:
            return  # It has been asked for already.
        done = service.recover(
            self.run.pk, replace(request, token=option.token), self.engine.operator
        )
        if done.approval:
            assert done.approval.details["changes"] == option.changes
            decisions.approve(done.approval.pk, self.engine.reviewer)
        event = AuditEvent.objects.of(self.run).of_kind("action").latest("number")
        assert (event.data["action"], event.data["changes"]) == (option.name, option.changes)
        self.judge([(self.run, option.name, option.summary, option.changes)])

    def for_a_group(self, name, group):
        runs, about = Search(self.engine.operator, group.filter).runs, vars(group.filter)
        chosen = {"cause": about["cause"], "subject": about["subject"]}
        taken = self.in_bulk(selections.of_runs(self.engine.operator, name, runs, "", **chosen))
        assert taken or name not in group.actions, "The inbox offers it, and nothing can be done."
        if taken and all(ACTIONS[each].on_items for each in self.actions):
            for stop in self.before.blockers.values():
                its = (stop.cause, stop.subject) == (group.cause, group.subject)
                goes_with_it = group.cause == "breaker" or not stop.scope
                if not (
                    its or goes_with_it or ("skip" in self.actions and stop.state == "waiting")
                ):
                    assert taken.blockers[stop.pk] == stop, "It reached another cause."

    def for_runs(self, name):
        runs = Run.objects.filter(pk__in=[self.run.pk, self.bystander.pk])
        if name == "roll_back" == self.twist:
            runs = runs.exclude(pk=self.run.pk)
        self.in_bulk(selections.of_runs(self.engine.operator, name, runs, ""))

    def for_items(self, name):
        items = list(Item.objects.of(self.run).unfinished().order_by("pk"))
        ticked = self.random.sample(items, (len(items) + 1) // 2)
        rows = Item.objects.with_ids([each.pk for each in ticked])
        if taken := self.in_bulk(
            selections.of_items(self.engine.operator, name, self.run, rows, "")
        ):
            paths = tuple(each.path for each in ticked)
            for stop in self.before.blockers.values():
                ours = stop.ledger_id == self.run.ledger_id and stop.scope
                if ours and not stop.scope.startswith(paths) and name != "recommended":
                    assert taken.blockers[stop.pk] == stop, "It reached another item."

    def in_bulk(self, bulk):
        queue.work_off(bulk)
        ready = list(bulk.entries.filter(state="ready").select_related("run"))
        if not ready:
            return None
        self.actions = {entry.action for entry in ready}
        confirmation.confirm(bulk.pk, self.engine.operator, [1, 2, 3], "Checked with accounts.")
        queue.work_off()
        if bulk.entries.filter(state="asked").exists():
            review.decide(bulk.pk, self.engine.reviewer, approve=True)
            queue.work_off()
        entries = list(bulk.entries.filter(pk__in=[entry.pk for entry in ready]))
        assert [each.outcome for each in entries if each.state != "done"] == []
        shown = [(e.run, e.action, e.preview["summary"], e.preview["changes"]) for e in ready]
        taken, after = self.judge(shown)
        self.check_receipt(bulk, ready, after)
        return taken

    def check_receipt(self, bulk, entries, now):
        (tally,) = receipt.tallies(self.engine.operator, [bulk])
        assert tally.now.total() == sum(entry.size for entry in entries)
        for entry in entries:
            said, run = (
                entry_status.worst(tally.behind.get(entry.pk, {})),
                now.runs[entry.run.ledger_id],
            )
            stuck = [s for s in now.blockers.values() if s.state in ("blocked", "failed")]
            own = [s for s in stuck if s.ledger_id == run.ledger_id]
            again = [
                s
                for s in own
                if entry.cause in ("", s.cause) and entry.subject in (None, s.subject)
            ]
            again = [
                s for s in again if not entry.items or any(f"[{k}]" in s.scope for k in entry.items)
            ]
            doubts = [e for e in now.effects.values() if now.is_loose(e)]
            if entry.action in ENDING:
                assert (said == "done") == bool(run.ended_at), (said, run.summary)
            elif said == "done":
                assert entry.action == "pause" or not again, (said, run.summary)
            elif said == "stopped":
                assert own or doubts or run.state == "paused", (said, run.summary)
            else:
                states = {"failed_closed": "failed_closed", "for_reviewer": run.state}
                assert run.state == states.get(said, "waiting"), (said, run.state, run.summary)


def check(engine, kind, seed, sample=None, only=""):
    trial, faults = Trial(engine, kind, seed), []
    moves = [(name, move) for name, move in trial.moves() if only in ("", name)]
    assert moves
    for name, move in trial.random.sample(moves, min(sample, len(moves))) if sample else moves:
        try:
            with clock.kept():
                move()
        except (AssertionError, Refused) as fault:
            faults.append(f"{name}: {str(fault).splitlines()[0]}")
        trial.restore()
    assert not faults, f"In a {trial.scene.place}, after {trial.twist!r}:\n" + "\n".join(faults)


@pytest.mark.parametrize("kind", ["mixed", "saga_undone", "undo_failed", "drift"])
def test_a_preview_names_what_changes(engine, kind):
    check(engine, kind, 0, sample=6)


def test_a_cancel_names_the_deliverables_that_its_saga_may_outdate(engine):
    check(engine, "child", 0, only="cancel")


def test_a_bulk_action_is_not_blamed_for_a_request_that_another_run_leaves_behind(engine):
    check(engine, "settling", 0, only="recommended: runs")


@pytest.mark.parametrize(
    ("kind", "asked_of", "action"),
    [("completed", "child", "roll_back"), ("error", "parent", "retry")],
)
def test_a_preview_names_the_request_of_a_relative(engine, kind, asked_of, action):
    scene = Scene(engine, place="child")
    child = scene.at(kind)
    other, run = (child, child.parent) if asked_of == "child" else (child.parent, child)
    request = engine.request(other, "roll_back").approval
    scene.mend()

    changes = engine.options(run, action=action)[action].changes
    engine.recover(run, action)

    request.refresh_from_db()
    assert request.state == "void"
    assert [each["ids"] for each in changes if "void" in each["kind"]] == [[str(request.pk)]]


@pytest.mark.long
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_action_at_every_kind_of_stop(engine, kind, seed):
    check(engine, kind, seed)
