"""Real workers and senders, killed with SIGKILL before, inside and after each call."""

import json
from itertools import product
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

CALLS = ("patched", "transaction", "gather", "progress", "wait_any", "publish")
CALLS += ("continue_as_new", "signal")


@pytest.mark.timeout(900)
def test_kills_around_each_call_leave_each_write_once(any_site, receiver):
    any_site.write_workflows(Path(__file__).with_name("long_life.py").read_text())
    any_site.env["RECEIVER"] = receiver.url

    play = "import site_workflows; site_workflows.play()"
    shown = json.loads(any_site.cli("shell", "-v0", "-c", play, timeout=800).stdout)

    places = {f"died {when} {call}" for when, call in product(("before", "inside", "after"), CALLS)}
    places.add("died inside the end of a branch")
    assert {each.name for each in any_site.folder.glob("died *")} == places, shown["summary"]
    # Both branches can be at their places in one process.
    assert shown["kills"] in (len(places) - 1, len(places))
    assert (shown["result"], shown["published"]) == (4, {"heard": 4}), shown["summary"]
    assert shown["progress"] == {"done": 2, "total": 2, "note": "turn 4"}
    expected = []
    for turn, name in enumerate(("odd", "even") * 2, 1):
        expected += [f"{turn} left", f"{turn} new {turn} left {name} {turn} {turn}"]
    assert [each.body for each in receiver.writes] == expected
    rows = sorted(text for (text,) in any_site.query("SELECT session_data FROM django_session"))
    assert rows == [f"{turn} {side}" for turn in range(1, 5) for side in ("new", "right")]
    counts = [f"SELECT count(*) FROM runsconsole_{table}" for table in ("run", "signal")]
    assert [any_site.query(each) for each in counts] == [[(4,)], [(4,)]]
