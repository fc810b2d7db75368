import pytest

from ledger.common import clock
from runs import testing
from runs.engine.interrupts import LeaseLost
from runs.engine.passes import Pass
from runs.models import Worker
from runs.system import liveness


@pytest.fixture
def post(books):
    return books.effect()


@pytest.fixture
def mail(books):
    return books.effect("Mail", undo=False)


@pytest.fixture
def die_at(engine):
    """Work, and die at the nth moment that any pass reaches. Returns it, if there was one."""

    def work(run, number):
        seen = []

        def die(execution, moment, path):
            seen.append((moment, path))
            if len(seen) == number:
                raise execution.halt(LeaseLost())

        Pass.watchers.append(die)
        try:
            testing.work()
        finally:
            Pass.watchers.remove(die)
        name = liveness.worker_name()
        liveness.forget()
        Worker.objects.filter(name=name).update(dead_at=clock.now())
        engine.settle(run)
        return seen[number - 1] if len(seen) >= number else None

    return work
