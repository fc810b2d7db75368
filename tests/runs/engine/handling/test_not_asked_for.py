"""A workflow that uses no `catching` and no saga is never given a failure, whatever it excepts."""

import pytest

from approvals.models import Approval
from runs.recovery import decisions
from runs.serialization.plain import readable
from runsconsole import FailClosed, Hold, NotSent, Rejected, TimedOut, effect, step, workflow


def raising(error):
    def fn(*_):
        raise error

    return fn


def failing_child(run, _):
    run.child("Call", workflow("child")(lambda run: raising(FailClosed("No."))()))


def write(error, **options):
    return lambda run, _: run.effect("Call", effect("Write", **options)(raising(error)))


def read(error, **options):
    return lambda run, _: run.step("Call", step(**options)(raising(error)))


FAILURES = {
    "error": read(ValueError("No.")),
    "unavailable": read(ConnectionError(), attempts=1),
    "held": read(Hold("No.")),
    "closed": read(FailClosed("No.")),
    "rejected": write(Rejected("No.")),
    "unavailable write": write(NotSent("No."), attempts=1),
    "unknown_effect": write(TimeoutError()),
    "approval_rejected": write(ValueError(), approval=True),
    "child_failed": failing_child,
    "error probe": lambda run, _: run.assume("Call", raising(ValueError("No."))),
    "timed_out item": lambda run, _: run.each("All", "a", lambda item, _: item.wait_for("go", 0)),
    "closed item": lambda run, _: run.each("All", "a", raising(FailClosed("No."))),
}


@pytest.mark.parametrize("inside_an_item", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_stops_the_run_and_no_handler_sees_it(
    engine, books, post, failure, inside_an_item
):
    caught = []

    def careless(run, item=None):
        run.effect("Before", post, "before")
        try:
            FAILURES[failure](run, item)
        except Exception as error:
            caught.append(error)
        finally:
            run.effect("After", post, "after")

    flow = (lambda run: run.each("Outer", "a", careless)) if inside_an_item else careless
    run = engine.play(flow)
    for request in Approval.objects.filter(state="pending"):
        decisions.reject(request.pk, engine.reviewer, "No.")
    run = engine.settle(run)

    assert (caught, books.values, books.reversed) == ([], ["before"], [])
    cause = failure.split()[0]
    assert run.state == "failed_closed" if cause == "closed" else run.cause == cause


def test_the_workflows_own_exceptions_and_a_timeout_are_caught_as_any_other(engine, books, post):
    def flow(run):
        caught = []
        for fail in (raising(FailClosed("No.")), lambda: run.wait_for("go", 0)):
            try:
                run.effect("Write", post, len(caught))
                fail()
            except Exception as error:
                caught.append(isinstance(error, TimedOut))
        return caught

    assert (readable(engine.play(flow).result), books.reversed) == ([False, True], [])
