"""Workers get SIGKILL around a transaction, a fallback, an undo, a saga and a cancel."""

import signal

import pytest

ORDER = ["hold", "backup", "undo hold", "line 1", "line 2", "undo line 2", "undo line 1"]
ORDER += ["undo backup", "told"]
SENDS = ["hold", "reserve", "charge", *ORDER[1:-1], "release", "told"]
BETWEEN = ["before the transaction", "committed reserve", "before the charge", "after the failure"]
BETWEEN += ["before the undo", "after the undo", "before the wait", "after the cancel"]
BETWEEN += ["committed release", "after the saga"]
# No plan kills one call twice, as that stops the run for a person.
LONG = {
    "between calls": [(place, "doorstep") for place in BETWEEN],
    "before each send or commit": [(place, "doorstep") for place in SENDS],
    "before each reply": [(body, "receiver") for body in ORDER],
}
FEW = [("reserve", "doorstep"), ("undo line 2", "receiver")]
PLANS = [pytest.param(kills, id=name, marks=pytest.mark.long) for name, kills in LONG.items()]


@pytest.mark.parametrize("kills", [pytest.param(FEW, id="few"), *PLANS])
def test_kills_repeat_and_lose_no_write_or_undo(any_site, bench_on, receiver, doorstep, kills):
    bench, left = bench_on(any_site, EFFECT_TIMEOUT=1), list(kills)
    any_site.cli("adduser", "olga", "--role", "operator")

    def chance(where, write):
        if left and left[0] == (write.body, where):
            del left[0]
            worker.kill()
            worker.wait(120)

    doorstep.after_commit = lambda write: chance("doorstep", write)
    receiver.after_commit = lambda write: chance("receiver", write)
    run, cancelled = bench.start("order"), False
    while not bench.read(run, "ended_at"):
        worker = any_site.spawn("worker", "--until-idle")
        assert worker.wait(120) in (0, -signal.SIGKILL)
        if worker.returncode == 0 and not bench.read(run, "ended_at"):
            assert not cancelled, bench.read(run, "summary")
            any_site.cli("recover", run, "cancel", "--reason", "Not wanted.", "--as", "olga")
            cancelled = True

    assert [write.body for write in receiver.writes] == ORDER
    rows = any_site.query("SELECT session_data FROM django_session ORDER BY expire_date")
    assert rows == [("reserve",), ("release",)]
    assert (left, len(bench.events("crash"))) == ([], len(kills))
    assert bench.read(run, "summary").endswith(
        "5 writes undone. Nothing from before the cancel is left in place. "
        "Written by its clean-up: Tell."
    )
