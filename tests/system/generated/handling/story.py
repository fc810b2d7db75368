"""One seed: a program, a run of it, the trouble that the run meets, and its way to an end."""

import logging
import random
import re
from collections import Counter
from types import SimpleNamespace

from approvals.models import Approval
from ledger.common import clock
from ledger.errors import Refused
from ledger.models import Blocker
from runs import starting
from runs.lifecycle.signals import send_signal
from runs.models import Run, causes
from runs.models.causes import Cause
from runs.models.states import FINISHED
from runs.recovery import decisions
from runs.serialization import tagged
from tests.support import own_tables
from tests.system.generated.handling.judge import RULES, Judge
from tests.system.generated.handling.programs import Author
from tests.system.generated.handling.provider import Provider
from tests.system.generated.handling.witness import A_WEEK, Witness
from tests.system.generated.story import AN_HOUR, MAX_PASSES, Breached
from tests.system.generated.threads import Scheduler
from tests.system.generated.workers import Fleet

ROOT = "main"
MAX_MOVES = 200
MAX_TRIES = 3
"""Of the advice for one stop, while nothing else changes."""
COUNTED = ("crash", "fault", "action", "decision", "stop", "end", "signal", "deploy")

_ITEM = re.compile(r"(\w+)(?:#\d+)?\[(\w+)]")
_RUN_ID = re.compile(r"\b[0-9a-f]{8}\b")
_RUNS = Run.objects.order_by("ledger").values_list(
    *("pk", "ledger_id", "input", "state", "ended_at", "restart_of_id", "parent_id"), named=True
)
_STOPS = (
    Blocker.objects.filter(dormant=False)
    .order_by("ledger", "scope")
    .values_list(
        "ledger_id", "scope", "path", "state", "cause", "step", "message", "since", named=True
    )
)


class _Complaints(logging.Handler):
    def __init__(self, judge):
        super().__init__(logging.WARNING)
        self.judge = judge

    def emit(self, record):
        self.judge.breach("error", record.getMessage())


class Story:
    def __init__(self, engine, seed):
        self.engine, self.seed, self.dice = engine, seed, random.Random(seed)
        self.log, self.tally = [], Counter()
        self.author = Author(self.dice)
        self.versions = self.author.versions()
        self.provider = Provider(self.dice, self.note)
        self.scheduler = Scheduler(self.dice)
        self.fleet = Fleet(self.dice, SimpleNamespace(), self.scheduler, self.note)
        self.judge = Witness.judge = Judge(self.provider, self.fleet, self.note)
        self.runs, self.stops, self._waited = [], [], 0
        self._sent, self._cancelled, self._tries, self._redone = [], set(), Counter(), False

    def note(self, kind, *details, quietly=False):
        if not quietly:
            self.log.append((kind, " ".join(str(each) for each in details if each != "")))
        if kind in COUNTED:
            self.tally[kind, details[0]] += 1
        elif kind == "caught":
            self.tally["raised", " at ".join(reversed(details))] += 1
        elif kind in ("write", "undo"):
            self.tally["receiver", kind] += 1

    def __str__(self):
        lines = [f"Seed {self.seed}"]
        lines += [f"{RULES[rule]} {sentence}" for rule, sentence in self.judge.breaches]
        lines += [f"\n# Version {each.number}\n{each.text}" for each in self.versions]
        return "\n".join(lines + [f"{kind:>9} {details}" for kind, details in self.log])

    def tell(self):
        dice = self.dice
        self.tally.update(("shape", name) for name in self.author.shapes)
        self.fleet.deploy(dice.choice([self.versions[0], *self.versions]))
        starting.start("main", {"at": ROOT}, key="the run")
        logging.getLogger("runs").addHandler(complaints := _Complaints(self.judge))
        try:
            self._look()
            self.provider.trouble = dice.choice([0.1, 0.25, 0.4])
            for _ in range(dice.choice([2, 4, 6, 9])):
                if not self._is_over():
                    self._go_part_of_the_way()
            self.provider.trouble = 0
            self._wind_up()
            self._close_the_books()
        except Breached:
            pass
        finally:
            logging.getLogger("runs").removeHandler(complaints)
        self.tally["programs", "overruled" if self.judge.overruled else "judged in full"] += 1

    # Work.

    def _work(self, until_crash=False):
        self.fleet.time_has_passed()
        for _ in range(MAX_PASSES):
            if not self.fleet.advance():
                self._look()
                waits = [each for each in self.stops if each.cause == Cause.SIGNAL]
                waits = [each for each in waits if self._run_of(each).state != "paused"]
                self.judge.at_rest([(_address(self._run_of(w)), _wait(w)) for w in waits])
                return self._check()
            if until_crash and not self.fleet.crash_in:
                return self._look()
        return self._fail("endless stop", "The runs keep moving, and get nowhere.")

    def _look(self):
        self.runs = list(_RUNS.all())
        before, self.stops = self.stops, list(_STOPS.all())
        self.stops = [stop for stop in self.stops if not self._run_of(stop).ended_at]
        for stop in self.stops:
            if stop.state in Blocker.STUCK and stop not in before:
                self.note("stop", stop.cause, _address(self._run_of(stop)), stop.path)
                self.note("", stop.message)
                if stop.cause in causes.MISFITS and not self._redone:
                    self.judge.breach("needless stop", stop.message)
        self._check()

    def _run_of(self, stop):
        return next(run for run in self.runs if run.ledger_id == stop.ledger_id)

    def _latest(self):
        """Of each run, its newest turn or restart."""
        return list({_address(run): run for run in self.runs}.values())

    def _open(self):
        return [run for run in self._latest() if not run.ended_at]

    def _is_over(self):
        return all(run.ended_at for run in self.runs)

    def _check(self):
        if self.judge.breaches:
            raise Breached

    def _fail(self, rule, sentence):
        self.judge.breach(rule, sentence)
        raise Breached

    # Trouble.

    def _go_part_of_the_way(self):
        dice, fleet = self.dice, self.fleet
        if self.author.waits and dice.random() < 0.3:
            self._signal(dice.choice(self._open()), dice.choice(self.author.waits), calm=False)
        crashes = dice.random() < 0.5
        fleet.crash_in = dice.randint(1, dice.choice([6, 15, 40])) if crashes else 0
        if dice.random() < 0.07:
            fleet.meanwhile = dice.randint(1, 25), self._cancel_one
        self._work(crashes)
        fleet.crash_in, fleet.meanwhile = 0, None
        if any(run.state == "running" for run in self.runs):
            fleet.sweep()
            self._look()
        if fleet.loaded is not self.versions[-1] and dice.random() < 0.5:
            self.note("deploy", "patch")
            fleet.deploy(self.versions[-1])
        if not self._is_over():
            ways = {self._cancel_one: 1, self._whim: 1, lambda: self._help(calm=False): 10}
            dice.choices(list(ways), list(ways.values()))[0]()
            self._look()

    def _cancel_one(self):
        self.runs = list(_RUNS.all())
        self._take(self.dice.choice([self._open()[0], *self._open()]), "cancel")

    def _whim(self):
        name = self.dice.choice(["restart", "restart", "refresh", "resume", "pause", "retry"])
        self._take(self.dice.choice(self._open()), name)

    def _signal(self, run, wait, calm):
        if self._sent and self.dice.random() < 0.3:
            address, name, number = self.dice.choice(self._sent)
            again = next(each for each in self._latest() if _address(each) == address)
            if not self._redone:  # A restart asks for the signals again that its waits had taken.
                self.note("signal", "repeated", name, number)
                send_signal(again.pk, name, number, signal_id=str(number))
        number = next(self.provider.serials)
        name = f"{wait} {'ok' if calm or self.dice.random() < 0.7 else 'lost'}"
        self.note("signal", "new", name, number, f"to {_address(run)}")
        self._sent.append((_address(run), name, number))
        self.judge.signals.setdefault((_address(run), wait), []).append(number)
        if self._waited < A_WEEK:
            self.judge.in_time.add(number)
        send_signal(run.pk, name, number, signal_id=str(number))

    # The way to an end.

    def _help(self, calm):
        """Give the runs one thing that they wait for."""
        stuck = [stop for stop in self.stops if stop.state in Blocker.STUCK]
        waits = [stop for stop in self.stops if stop.cause == Cause.SIGNAL]
        pending = list(Approval.objects.filter(state="pending").order_by("ledger", "path"))
        if stuck and (calm or self.dice.random() < 0.7):
            self._follow_advice(stuck[-1])  # A child comes before the parent that it holds up.
        elif paused := [run for run in self._open() if run.state == "paused"]:
            self._take(paused[0], "resume")
        elif pending:
            self._decide(self.dice.choice(pending), calm or self.dice.random() < 0.6)
        elif waits and (calm or self.dice.random() < 0.6):
            stop = self.dice.choice(waits)
            self._signal(self._run_of(stop), _wait(stop), calm)
        else:
            self._wait(A_WEEK + AN_HOUR if waits else AN_HOUR)

    def _decide(self, approval, yes):
        self.note("decision", "approved" if yes else "rejected", approval.path)
        if yes:
            decisions.approve(approval.pk, self.engine.reviewer)
        else:
            decisions.reject(approval.pk, self.engine.reviewer, "Not this one.")

    def _wait(self, seconds):
        self.note("time", f"{seconds // AN_HOUR} h")
        self.provider.time_passes()
        clock.move(seconds)
        self._waited += seconds

    def _follow_advice(self, stop):
        run = self._run_of(stop)
        offered = self.engine.options(run)
        advised = next((name for name, each in offered.items() if each.recommended), None)
        if advised is None and stop.cause == Cause.CHILD_FAILED:
            failed = [r for r in self._latest() if r.state == "failed_closed"]
            if any(self._take(r, "restart") for r in failed if r.parent_id == run.pk):
                return
        if advised is None:
            self._fail("endless stop", f"Nothing is recommended for {stop.cause}.")
        if advised in ("verify", "confirm_effect"):
            self._wait(AN_HOUR)  # A write is not known to be absent while it may be on its way.
        if not self._take(run, advised) and advised == "confirm_effect":
            self._take(run, "repeat_effect") or self._take(run, "override")

    def _take(self, run, name):
        """People do not lie: they ask the provider before they say whether a write happened."""
        request, option = {}, self.engine.options(run)[name]
        if option.choices:
            step, item = option.choices[0]
            request = {"step": step, "items": (item,) if item else ()}
            option = self.engine.options(run, **request)[name]
        if not option.available:
            return False
        if option.write and name in ("confirm_effect", "repeat_effect", "override"):
            if (option.write.key in self.provider.answers) != (name == "confirm_effect"):
                return False
            answer = self.provider.look_up(option.write.key)
            request |= {"result": str(answer)} if "result" in option.needs else {}
        self.note("action", name, "(advised)" * option.recommended, _address(run), request or "")
        self.note("", option.summary)
        self._agree(run, name, option)
        try:
            receipt = self.engine.request(run, name, **request)
            if receipt.approval:
                decisions.approve(receipt.approval.pk, self.engine.reviewer)
        except Refused as refusal:
            self.judge.breach("refusal", f"{name} was offered, and refused: {refusal}")
        return True

    def _agree(self, run, name, option):
        mine = [stop for stop in self.stops if stop.ledger_id == run.ledger_id]
        if name == "cancel":
            self._cancelled.add(_address(run))
        elif name == "restart":
            self._redone = True
            self._cancelled = {at for at in self._cancelled if not at.startswith(_address(run))}
            self.judge.restarted(_turn(run))
        elif name in ("retry", "resume"):
            self._redone = True
            self._cancelled = {
                at for at in self._cancelled if not at.startswith(f"{_address(run)}/")
            }
            self.judge.retried(_address(run))
        elif name == "skip" and not any(stop.cause in causes.MISFITS for stop in mine):
            for stop in mine:
                if stop.state in Blocker.STUCK and (items := _ITEM.findall(stop.scope)):
                    self.judge.skips(_address(run), *items[-1])
        elif name in ("override", "adopt", "catch_up", "skip") and not option.write:
            self.judge.overruled |= any(stop.cause in causes.MISFITS for stop in mine)
            left = {key for stop in option.stops for key in stop.detail.get("orphans", ())}
            self.judge.left.update(e for e in self.provider.entries if e.key in left)

    def _wind_up(self):
        """With no more trouble, the advice must lead to an end."""
        for _ in range(MAX_MOVES):
            self._work()
            if self._is_over():
                return
            if stuck := [stop for stop in self.stops if stop.state in Blocker.STUCK]:
                seen = (
                    *((s.path, _RUN_ID.sub("", s.message)) for s in stuck),
                    len(self.provider.entries),
                )
                self._tries[seen] += 1
                if self._tries[seen] > MAX_TRIES:
                    self._give_up(stuck[-1], self._tries[seen] - MAX_TRIES)
                    continue
            self._help(calm=True)
        self._fail("endless stop", f"The run is still open after {MAX_MOVES} moves.")

    def _give_up(self, stop, times):
        """A child whose own code fails it for good can only be cancelled with its parent."""
        about_a_child = stop.cause == Cause.CHILD_FAILED or "has failed:" in stop.message
        if times > 1 or not (about_a_child and self._take(self._run_of(stop), "cancel")):
            self._fail("endless stop", f"It is still stopped: {stop.message}")

    def _close_the_books(self):
        root = self._latest()[0]
        self.note("end", root.state, Run.objects.get(pk=root.pk).summary)
        for run in self._latest():
            if _address(run) in self._cancelled and run.state != "failed_closed":
                self.judge.breach("cancel", f"{_address(run)} is {run.state}.")
        self.provider.time_passes()
        self.judge.ended(ROOT, done=root.state in FINISHED)
        self._check()
        if self.dice.random() < 0.25 and self._take(root, "roll_back"):
            self.fleet.crash_in = self.dice.randint(1, 12)
            self._wind_up()
            self.judge.rolled_back(_turn(root))
        if own_tables.rows() != sorted(self.provider.rows):
            self.judge.breach("stray", f"The table has {own_tables.rows()}.")


def _address(run):
    return tagged.loads(run.input)["at"]


def _turn(run):
    return f"{_address(run)}/turn {tagged.loads(run.input).get('turn', 1)}"


def _wait(stop):
    return stop.step.split()[0]
