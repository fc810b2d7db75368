"""Each way in which a write in doubt could happen twice, and the rule that stops it."""

import pytest

from approvals.models import Approval
from ledger.common import clock
from ledger.errors import Refused
from ledger.models import AuditEvent, Effect
from runs import testing
from runs.models import Worker
from runs.recovery import decisions
from runs.system import liveness
from runsconsole import ABSENT, NotSent, Rejected, effect
from tests.runs.engine.flows import batch_of, paying, posting


def test_absent_is_not_believed_while_a_slow_request_could_still_land(engine, books):
    books.lose_request()
    run = engine.start(posting(books.effect(timeout=30, settle=5)))
    testing.work()
    testing.skip_time(32)
    assert (engine.reload(run).state, len(books.calls)) == ("retrying", 1)

    books.entries.append((books.calls[0].key, "A"))

    assert engine.settle(run).state == "recovered"
    assert (books.values, len(books.calls)) == (["A"], 1)


def test_absent_allows_a_resend_with_the_same_key_once_the_request_cannot_land(engine, books):
    books.lose_request()

    assert engine.play(posting(books.effect(timeout=30, settle=5))).state == "recovered"
    first, second = books.calls
    assert (second.key, second.attempt, books.values) == (first.key, 2, ["A"])
    assert (second.deadline - first.deadline).total_seconds() >= 35


def test_a_worker_that_thaws_past_the_deadline_does_not_send(engine, books, settings):
    settings.RUNSCONSOLE_LEASE_SECONDS = 1000
    with engine.at("after_intent", lambda: clock.move(31)):
        engine.play(posting(books.effect(timeout=30)))

    assert [op.attempt for op in books.calls] == [2]


@pytest.mark.both_databases
def test_absent_proves_nothing_while_the_sender_is_neither_back_nor_dead(engine, books):
    run = engine.start(posting(books.effect()))

    def look():
        engine.freeze()
        seen = engine.reload(run)
        assert (seen.cause, seen.next_action) == ("unproven_absent", "needs_approval")
        assert engine.options(run)["repeat_effect"].tier == 3
        assert not engine.options(run)["retry"].available
        assert books.calls == []

    with engine.at("after_intent", look):
        assert engine.settle(run).state == "recovered"

    assert [op.attempt for op in books.calls] == [2]


def test_trust_absent_resends_without_proof_of_death(engine, books):
    run = engine.start(posting(books.effect(trust_absent=True)))

    def look():
        engine.freeze()
        assert engine.reload(run).state == "recovered"

    with engine.at("after_intent", look):
        engine.settle(run)

    assert books.values == ["A"]


def test_a_free_lock_file_proves_that_the_sender_is_dead(engine):
    name = liveness.worker_name()
    liveness.notice_deaths()
    assert not Worker.objects.get(name=name).dead_at

    liveness.forget()
    liveness.notice_deaths()

    assert Worker.objects.get(name=name).dead_at


@pytest.mark.parametrize("second", [NotSent("refused"), Rejected("no")])
def test_a_later_attempt_that_did_not_land_leaves_an_earlier_one_unknown(engine, books, second):
    books.lose_reply()
    books.fail(second)
    post = books.effect(lookup=False, idempotent_for=600, attempts=2)

    run = engine.play(posting(post))

    assert (run.cause, Effect.objects.get().state) == ("unknown_effect", "unknown")
    assert not engine.options(run)["retry"].available
    assert books.values == ["A"]


def test_a_key_is_relied_on_only_for_a_repeat_that_ends_inside_its_window(engine, books):
    post = books.effect(lookup=False, idempotent_for=100, timeout=30)
    run = engine.start(posting(post))
    engine.crash("after_send")
    clock.move(71)

    assert (engine.settle(run).cause, books.values) == ("unknown_effect", ["A"])


def test_a_repeat_inside_the_window_carries_the_same_key(engine, books):
    books.lose_request()

    run = engine.play(posting(books.effect(lookup=False, idempotent_for=100)))

    assert (run.state, len(books.calls), len({op.key for op in books.calls})) == ("recovered", 2, 1)


def test_to_say_that_a_write_did_not_happen_takes_a_reviewer(engine, books):
    books.lose_request()
    run = engine.play(posting(books.effect(lookup=False)))
    unaided = [name for name, o in engine.options(run).items() if o.available and o.tier < 3]
    assert unaided == ["pause", "confirm_effect", "cancel", "terminate"]

    engine.request(run, "repeat_effect")
    assert (engine.settle(run).state, books.values) == ("awaiting_approval", [])

    assert (engine.approve(run).state, books.values) == ("recovered", ["A"])


@pytest.mark.both_databases
@pytest.mark.parametrize(("action", "items"), [("terminate", ()), ("skip", ("A",))])
def test_a_write_in_doubt_stays_in_view_when_its_work_is_given_up(engine, books, action, items):
    post = books.effect()
    books.lose_reply()
    books.lookup_down = True
    run = engine.play(lambda run: run.each("All", "AB", lambda i, v: i.effect("Post", post, v)))

    run = engine.recover(run, action, items=items)
    assert run.ended_at
    assert (run.cause, bool(run.needs_person_since)) == ("unknown_effect", True)
    books.heal()
    run = engine.recover(run, "verify")

    assert (run.needs_person_since, Effect.objects.get(item_key="A").state) == (None, "happened")
    assert books.values == ["A", "B"]


def test_a_run_terminated_with_a_write_in_flight_keeps_the_late_reply(engine, books):
    post = books.effect(lookup=False)
    run = engine.start(lambda run: [run.effect("Post", post, value) for value in "AB"])

    with engine.at("after_send", lambda: engine.request(run, "terminate")):
        run = engine.settle(run)

    assert (run.state, run.needs_person_since, books.values) == ("failed_closed", None, ["A"])
    assert Effect.objects.get().state == "happened"


def test_a_rollback_of_an_ended_run_settles_its_doubts_first(engine, books):
    books.lose_reply("B")
    books.lose_request("C")
    books.lookup_down = True
    run = engine.recover(engine.play(batch_of(books.effect(), "ABC")), "terminate")

    run = engine.recover(run, "roll_back")
    assert (run.cause, books.reversed) == ("unknown_effect", [])
    books.heal()

    assert engine.recover(run, "verify").state == "failed_closed"
    assert books.reversed == ["B", "A"]


def test_an_undo_in_doubt_is_settled_before_a_restart_can_forget_it(engine, books):
    run = engine.run(paying(books.effect()), amount=10)
    books.lose_reply()
    books.lookup_down = True
    engine.recover(run, "roll_back")
    engine.recover(run, "terminate")
    with pytest.raises(Refused, match="An undo may or may not have happened"):
        engine.request(run, "restart")

    books.heal()
    engine.recover(run, "verify")

    assert not engine.options(run)["roll_back"].available
    engine.recover(run, "restart")
    assert (books.values, books.reversed) == ([10, 10], [10])


@pytest.mark.both_databases
def test_a_late_report_voids_an_approved_repeat_that_is_still_queued(engine, books):
    run = engine.start(posting(books.effect(lookup=False)))

    def approve_a_repeat():
        engine.freeze()
        decisions.approve(engine.request(run, "repeat_effect").approval.pk, engine.reviewer)
        assert engine.reload(run).state == "queued"

    with engine.at("after_send", approve_a_repeat):
        assert engine.settle(run).state == "recovered"

    assert (Approval.objects.get().state, books.values) == ("void", ["A"])
    assert AuditEvent.objects.filter(kind="late_report").count() == 1


def test_an_approved_repeat_is_not_sent_if_a_last_lookup_finds_the_write(engine, books):
    books.lose_reply()
    books.lookup_down = True
    run = engine.play(posting(books.effect()))
    books.heal()

    assert engine.recover(run, "repeat_effect").state == "recovered"
    assert (Approval.objects.get().state, books.values) == ("void", ["A"])


@pytest.mark.parametrize("answer", [None, False, RuntimeError("broken")])
def test_only_absent_means_that_a_write_did_not_happen(engine, answer):
    sent = []

    @effect("Post")
    def post(op):
        sent.append(op.key)
        raise ConnectionResetError

    @post.verify
    def find(op):
        if isinstance(answer, Exception):
            raise answer
        return answer if len(sent) == 1 else ABSENT

    run = engine.play(lambda run: run.effect("Post", post))

    assert (run.cause, len(sent)) == ("unknown_effect", 1)
