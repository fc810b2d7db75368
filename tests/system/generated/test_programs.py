"""The property, over ranges of seeds."""

import pytest

from tests.system.generated.seeds import check_all, ranges

COVERED = {
    "programs": ("harmless", "other"),
    "shape": ("loop", "set", "batch", "nested items", "parallel items", "child", "approval"),
    "edit": ("move", "rename", "add", "drop", "change_amount"),
    "deploy": ("at once", "side by side"),
    "change": ("input", "world"),
    "crash": ("after_intent", "after_send"),
    "action": ("replace_input", "adopt", "override"),
}
ONCE_FAILED = [
    446,
    1173,
    1207,
    1562,
    1577,
    1586,
    1798,
    1873,
    2108,
    2172,
    2315,
    2493,
    2529,
    2932,
    3222,
    4121,
    4981,
]
"""Seeds beyond the usual range that found a fault in the engine."""


@pytest.mark.parametrize("seeds", ranges("0-99,100-199"))
def test_no_write_is_repeated_or_dropped_whatever_happens_to_a_program(tell, seeds):
    check_all(tell, seeds, COVERED)


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_story_that_found_a_fault_finds_none(tell, seed):
    story = tell(seed)
    assert not story.judge.breaches, str(story)
