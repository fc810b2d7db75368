"""With a safeguard taken out of the engine, the judge finds fault.

A change to how programs are drawn changes what each seed tells. To find new seeds, run
`test_programs.py` with the safeguard taken out, and take one that it lists.
"""

import pytest

from runs.engine.calls import catching, undoing
from tests.system.generated.handling.story import Story


def skip_undos(monkeypatch):
    monkeypatch.setattr(undoing, "undo_calls", lambda *_: "Nothing was undone.")


def forget_failures(monkeypatch):
    monkeypatch.setattr(catching, "raise_again", lambda _: None)


def catch_unknown_outcomes(monkeypatch):
    monkeypatch.setitem(catching._KIND_OF, "unknown_effect", "error")
    monkeypatch.setattr(catching, "is_settled", lambda *_: True)


@pytest.mark.parametrize(
    ("take_out", "seed", "breach"),
    [
        (skip_undos, 0, "lost"),
        (forget_failures, 5, "branch"),
        (catch_unknown_outcomes, 29, "doubt"),
    ],
)
def test_a_story_goes_wrong_without_the_safeguard(tell, monkeypatch, take_out, seed, breach):
    take_out(monkeypatch)
    assert breach in dict(tell(seed, Story).judge.breaches)
