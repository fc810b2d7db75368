"""Reconciliation, judged by what the receiver holds."""

import io
import json
import threading

import pytest
from django.core.management import CommandError, call_command

from ledger.common import clock
from ledger.errors import NotAllowed, Refused
from ledger.models import AuditEvent, Effect
from runs import testing
from runs.maintenance.retention import prune
from runs.models import Reconciliation, ReconciliationEntry, Run
from runs.reconciliation import checking, differences, jobs, lookup_thread, report, service
from runsconsole import ABSENT, Rejected, effect, workflow
from tests.runs.inbox.reading import words

pytestmark = pytest.mark.both_databases


def batch_of(post, values):
    def flow(run):
        run.each("Invoices", values, lambda item, n: item.effect("Post", post, n), key=str)

    return flow


def delete(books, *values):
    books.entries[:] = [entry for entry in books.entries if entry[1] not in values]


def reconciled(run):
    clock.move(60)
    job = service.of_run(run)
    testing.work()
    job.refresh_from_db()
    assert job.ended_at
    return job


def verdicts(job):
    return dict(job.entries.values_list("item_key", "verdict"))


def command(*args):
    """The exit code and the output."""
    output = io.StringIO()
    try:
        call_command("reconcile", *map(str, args), stdout=output, stderr=io.StringIO())
    except CommandError as error:
        return error.returncode, output.getvalue() or str(error)
    return 0, output.getvalue()


@pytest.mark.parametrize("count", [60, pytest.param(10_000, marks=pytest.mark.long)])
def test_it_finds_a_deleted_write_and_an_unknown_one_that_landed(desk, engine, count, monkeypatch):
    monkeypatch.setattr(jobs, "AT_ONCE", min(jobs.AT_ONCE, count // 4))
    held, sent, is_down = {}, [], True

    @effect("Post invoice", attempts=1)
    def post(op, number: int) -> int:
        sent.append(number)
        held[op.key] = number
        if number == 17:
            raise TimeoutError
        return number

    post.verify(lambda op, number: None if is_down else held.get(op.key, ABSENT))
    notify = effect("Notify")(lambda op: sent.append("notice"))

    def flow(run):
        run.effect("Notify", notify)
        batch_of(post, range(1, count + 1))(run)

    run = engine.play(flow)
    del held[Effect.objects.get(item_key="41").key]
    is_down, before = False, (len(sent), list(Effect.objects.values()), run.state)
    clock.move(60)

    url = desk.operator.post(f"/runs/{run.pk}/reconcile/").url
    assert f"{count + 1:,} to go" in words(desk.operator.get(url))
    desk.work()

    page, inbox = words(desk.operator.get(url)), words(desk.operator.get("/"))
    assert f"{count - 2:,} agree, 2 differ, 1 could not be checked." in page
    assert "NotifyIt has no lookup. 1" in page
    assert verdicts(Reconciliation.objects.get()) == {
        "17": "landed",
        "41": "missing",
        "": "no_lookup",
    }
    assert "2 writes differ at the receiver" in inbox
    assert "Post invoice: number 41" in inbox
    assert (len(sent), list(Effect.objects.values()), engine.reload(run).state) == before
    assert "but a reconciliation did not find" in words(desk.operator.get("/item/?key=41"))

    engine.recover(run, "verify")
    assert "1 write differs at the receiver" in words(desk.operator.get("/"))
    assert "1 write differs at the receiver" in words(desk.operator.get(f"/runs/{run.pk}/"))


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *[(empty, "cannot_tell") for empty in (None, [], {}, "", 0)],
        (ABSENT, "blind"),
        (ConnectionError("down"), "failed"),
        (SystemExit(1), "failed"),
    ],
)
def test_an_empty_answer_a_blind_lookup_and_an_error_prove_nothing(engine, books, answer, verdict):
    post = books.effect()
    run = engine.play(batch_of(post, "AB"))

    @post.verify
    def look(op, value):
        if isinstance(answer, BaseException):
            raise answer
        return answer

    job = reconciled(run)

    assert (job.agreed, job.differed) == (0, 0)
    assert [(e.label, e.verdict, e.count) for e in report.unchecked(job)] == [("Post", verdict, 2)]
    assert not ReconciliationEntry.objects.open().exists()


def test_a_lookup_that_goes_blind_halfway_reports_nothing_as_missing(engine, books):
    post = books.effect()
    run, answers = engine.play(batch_of(post, "ABC")), iter("A")
    post.verify(lambda op, value: next(answers, ABSENT))

    assert verdicts(reconciled(run)) == {"B": "blind", "C": "blind"}


@pytest.mark.parametrize("gone", ["ABCDE", "DEFGH"])
def test_many_deleted_writes_in_a_row_are_no_blind_lookup(engine, books, monkeypatch, gone):
    monkeypatch.setattr(jobs, "AT_ONCE", 2)
    run = engine.play(batch_of(books.effect(), "ABCDEFGH"))
    delete(books, *gone)

    assert verdicts(reconciled(run)) == dict.fromkeys(gone, "missing")


def test_an_old_write_is_missing_only_if_the_receiver_keeps_one_as_old(engine, books):
    post = books.effect()
    run = engine.play(batch_of(post, "ABC"))
    clock.move(5 * 86400)
    engine.play(batch_of(post, "D"))
    delete(books, "A", "C")

    assert verdicts(reconciled(run)) == {"A": "too_old", "C": "missing"}


def test_a_write_that_the_receiver_does_not_show_yet_is_waited_for(engine, books):
    run = engine.play(batch_of(books.effect(settle=50), "AB"))
    late, job = books.entries.pop(), service.of_run(run)
    testing.work()
    books.entries.append(late)

    testing.skip_time(51)

    job.refresh_from_db()
    assert job.outcome == "Of 2 writes: 2 agree, 0 differ, 0 could not be checked."


def test_a_refused_write_that_landed_differs_but_its_retry_does_not(engine, books):
    books.fail(Rejected("no"), value="A", lands=True)
    books.fail(Rejected("no"), value="B")
    post = books.effect()
    run = engine.play(batch_of(post, "ABC"))
    assert verdicts(reconciled(run)) == {"A": "unexpected"}

    engine.recover(run, "retry", items=("B",))
    post.verify(lambda op, value: value if value in books.values else ABSENT)

    assert verdicts(reconciled(run)) == {"A": "unexpected", "B": "cannot_tell"}


def test_an_undo_is_checked_in_place_of_its_write(engine, books):
    run = engine.recover(engine.play(batch_of(books.effect(), "AB")), "roll_back")
    books.entries.clear()
    del books.reversals[0]

    job = reconciled(run)

    assert (job.total, job.entries.get().label, job.differed) == (2, "Undo: Post", 1)


def test_a_write_that_is_undone_during_the_check_is_no_difference(engine, books):
    post = books.effect()
    run = engine.play(batch_of(post, "AB"))

    @post.verify
    def look(op, value):
        Effect.objects.filter(item_key="B").update(undone_at=clock.now())
        return value if value == "A" else ABSENT

    assert verdicts(reconciled(run)) == {"B": "changing"}


def test_a_lookup_that_hangs_or_keeps_failing_holds_nothing_up(engine, books, monkeypatch):
    monkeypatch.setattr(lookup_thread, "_GRACE", 0)
    monkeypatch.setattr(checking, "MAX_FAILURES", 2)
    post, never, asked = books.effect(), threading.Event(), []
    run = engine.play(batch_of(post, "ABCD"))
    post.timeout = 0.2
    post.verify(lambda op, value: (asked.append(value), never.wait()))

    job = reconciled(run)
    never.set()

    assert (asked, set(verdicts(job).values()), job.unchecked) == (["A", "B"], {"failed"}, 4)


def test_a_process_that_froze_in_its_turn_counts_nothing_twice(engine, books):
    run = engine.play(batch_of(books.effect(), "ABC"))
    delete(books, "B")
    frozen = service.of_run(run)
    assert jobs.claim(frozen)
    testing.skip_time(jobs.LEASE_SECONDS + 1)

    jobs.advance(frozen, checker := checking.Checker())
    checker.close()

    job = Reconciliation.objects.get()
    assert (job.asked, job.differed, job.entries.count()) == (3, 1, 1)


def test_a_difference_is_listed_once_and_stays_closed_and_keeps_its_run_till_then(
    desk, engine, books
):
    run = engine.play(batch_of(books.effect(lookup_keeps=10**7), "ABC"))
    restored = books.entries[2]
    delete(books, "B", "C")
    reconciled(run)
    books.entries.append(restored)
    clock.move(3 * 86400)
    reconciled(run)
    entry = ReconciliationEntry.objects.open().get()
    assert (entry.item_key, prune(1, dry_run=True).runs) == ("B", 0)
    assert "Nothing needs a person" not in words(desk.operator.get("/"))

    assert desk.operator.post("/differences/", {"entry": entry.pk, "note": " "}).status_code == 400
    assert desk.reviewer.post("/differences/", {"entry": entry.pk, "note": "x"}).status_code == 403
    desk.operator.post("/differences/", {"entry": entry.pk, "note": "Posted by hand."})
    reconciled(run)

    assert "Nothing needs a person" in words(desk.operator.get("/"))
    assert "Closed by operator: Posted by hand." in words(desk.operator.get("/item/?key=B"))
    events = AuditEvent.objects.filter(kind="difference").order_by("number")
    assert [(e.actor, e.reason) for e in events] == [
        ("engine", ""),
        ("operator", "Posted by hand."),
    ]
    with pytest.raises(Refused, match="open any more"):
        differences.close(ReconciliationEntry.objects.all(), engine.operator, "Again.")
    assert prune(1).runs == 1


def test_an_effect_is_checked_across_runs_within_the_span_and_the_role(desk, engine, books):
    post, other = books.effect(), books.effect("Other")
    for name, made, values in [("old", post, "A"), ("ours", post, "BC"), ("theirs", post, "D")]:
        workflow(name)(batch_of(made, values))
        engine.run(name)
        clock.move(7200 if name == "old" else 60)
    engine.play(batch_of(other, "E"))
    delete(books, *"ACDE")
    limited = desk.person("limited", "operator", only="ours")

    urls = [
        client.post("/reconciliations/", {"effect": "Post", "since": "1h"}).url
        for client in (limited, desk.operator)
    ]
    desk.work()

    own, whole = Reconciliation.objects.order_by("created_at")
    assert (verdicts(own), verdicts(whole).keys()) == ({"C": "missing"}, {"C", "D"})
    assert [limited.get(url).status_code for url in urls] == [200, 404]
    assert "1 write differs" in words(limited.get("/"))
    assert "theirs" not in limited.get("/reconciliations/").text
    with pytest.raises(NotAllowed):
        service.stop(whole, engine.reviewer)
    for form, problem in [
        ({"effect": "Pots", "since": "1h"}, "no write of “Pots”"),
        ({"since": "yesterday"}, "is no time"),
        ({"since": "1h", "until": "2h"}, "ends before it begins"),
    ]:
        assert problem in words(limited.post("/reconciliations/", form))


def test_a_runs_children_are_checked_and_a_restarts_copy_only_once(engine, books):
    post = books.effect()
    workflow("child")(batch_of(post, "BC"))

    def flow(run):
        batch_of(post, "A")(run)
        run.child("Child", "child")
        run.wait_for("go")

    run = engine.play(flow)
    engine.recover(run, "restart")
    delete(books, "C")

    job = reconciled(run)

    assert (job.total, verdicts(job)) == (3, {"C": "missing"})


def test_an_earlier_turn_is_checked_with_its_own_children(engine, books):
    post = books.effect()
    workflow("child")(lambda run, keys: batch_of(post, keys)(run))

    @workflow("monthly")
    def monthly(run, keys: str = "AB"):
        run.child("Child", "child", keys=keys)
        if keys == "AB":
            run.continue_as_new(keys="C")

    engine.run(monthly)
    delete(books, "B")

    job = reconciled(Run.objects.get(workflow="monthly", turn=1))

    assert (job.total, verdicts(job)) == (2, {"B": "missing"})


def test_stopping_keeps_what_was_found(desk, engine, books, monkeypatch):
    monkeypatch.setattr(jobs, "AT_ONCE", 2)
    run = engine.play(batch_of(books.effect(settle=0), "ABCDE"))
    delete(books, "B")
    turns = jobs.follow(job := service.of_run(run))
    next(turns)

    desk.operator.post(f"/reconciliations/{job.pk}/stop/")
    list(turns)

    assert job.outcome == "Of 5 writes: 1 agrees, 1 differs, 0 could not be checked, 3 not reached."


def test_the_command_needs_no_worker_and_its_exit_code_tells(engine, books):
    run = engine.play(batch_of(books.effect(settle=0), "AB"))
    assert command(run.short_id) == (0, "Of 2 writes: 2 agree, 0 differ, 0 could not be checked.\n")

    books.lookup_down = True
    code, output = command("--effect", "Post", "--since", "1h")
    assert (code, "the lookup is down" in output) == (3, True)

    books.heal()
    delete(books, "A")
    code, output = command("--since", "1h", "--json")
    (found,) = json.loads(output)["differences"]
    assert (code, found["item"], found["kind"], found["run"]) == (1, "A", "missing", str(run.pk))
    assert "either a run's id" in command()[1]
    assert "Say since when" in command("--effect", "Post")[1]


def test_why_a_write_was_not_checked_is_said_once(engine, books):
    post = books.effect()
    run = engine.play(batch_of(post, "A"))
    post.verify(lambda op, value: None)

    assert "The lookup cannot tell. It returned None" in command(str(run.pk))[1]
