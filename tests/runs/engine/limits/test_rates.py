from types import SimpleNamespace

import pytest

from ledger.common import clock
from runs import starting, testing
from runsconsole import effect, workflow


def test_a_slow_rate_parks_runs_and_spaces_their_writes(engine):
    times = []
    write = effect("Slow write", rate="1/m")(lambda op: times.append(clock.seconds()))

    @workflow("slow")
    def flow(run):
        run.each("Items", range(4), lambda item, n: item.effect("Write", write))

    assert engine.run(flow).state == "completed"
    assert len(times) == 4
    assert all(later - times[0] >= 60 * n - 5 for n, later in enumerate(times))


@pytest.mark.parametrize("rate", ["fast", "0/s", "10/week", 10])
def test_a_rate_that_cannot_be_read_is_refused_where_it_is_written(rate):
    with pytest.raises(ValueError, match="A rate looks like"):
        effect("Write", rate=rate)(lambda op: None)


@pytest.fixture
def line(engine, books):
    """At 20 an hour: one run has sent, and three are parked. `deploy` changes the rate."""

    def deploy(rate):
        send = books.effect("Send", rate=rate)
        workflow("send")(lambda run, name: run.effect("Send", send, name))

    def join(name):
        run = starting.start("send", {"name": name})
        testing.work()
        return engine.reload(run)

    deploy("20/h")
    runs = [join(name) for name in "ABCD"]
    assert [minutes_until(run) for run in runs[1:]] == [3, 6, 9]
    return SimpleNamespace(deploy=deploy, join=join, parked=runs[1:])


def minutes_until(run):
    return round((run.due_at - clock.now()).total_seconds() / 60)


@pytest.mark.both_databases
def test_a_raised_rate_applies_at_once_to_new_runs_and_to_those_in_line(line, books):
    line.deploy("100/s")

    assert line.join("E").state == "completed"
    assert books.values == list("AEBCD")


def test_a_lowered_rate_applies_to_the_very_next_write(line, books):
    line.deploy("1/h")

    testing.skip_time(59 * 60)
    assert books.values == ["A"]
    testing.skip_time(60)
    assert books.values == ["A", "B"]


@pytest.mark.parametrize("action", ["terminate", "pause"])
def test_a_run_that_leaves_the_line_gives_up_its_turn(line, engine, books, action):
    for run in line.parked[:2]:
        engine.request(run, action)

    assert minutes_until(line.join("E")) == 6
    testing.skip_time(180)
    assert books.values == ["A", "D"]
    testing.skip_time(180)
    assert books.values == ["A", "D", "E"]


def test_a_newcomer_does_not_take_the_turn_of_a_run_in_line(line, books):
    clock.move(175)

    assert minutes_until(line.join("E")) == 9
    assert books.values == ["A"]
