"""The property, over ranges of seeds. GENERATED_SEEDS=1000-5999 names another, or one seed."""

import os
from collections import Counter
from itertools import groupby

import pytest

PARTS = os.environ.get("GENERATED_SEEDS", "0-74,75-149,150-224,225-299").split(",")
STORIES_SHOWN = 3
ENOUGH = 75
"""In so many stories, the tally has each of these words."""
COVERED = {
    "programs": ("harmless", "other"),
    "shape": ("loop", "set", "batch", "nested items", "parallel items", "child", "approval"),
    "edit": ("move", "rename", "add", "drop", "change_amount"),
    "deploy": ("at once", "side by side"),
    "change": ("input", "world"),
    "crash": ("after_intent", "after_send"),
    "action": ("replace_input", "adopt", "override"),
}


def part(text):
    first, _, last = text.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    return pytest.param(seeds, id=text, marks=pytest.mark.timeout(300 + 5 * len(seeds)))


ONCE_FAILED = [446, 1207, 1562, 1577, 1586, 1798, 1873, 2108, 2172, 2315, 2493, 2529, 2932, 3222]
"""Seeds beyond the usual range that found a fault in the engine."""


def tally_lines(tally):
    for kind, group in groupby(sorted(tally), lambda key: key[0]):
        counts = Counter({name: tally[kind, name] for _, name in group})
        parts = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
        yield f"{kind}: {counts.total():,} ({parts})"


@pytest.mark.parametrize("seeds", [part(each) for each in PARTS])
def test_no_write_is_repeated_or_dropped_whatever_happens_to_a_program(tell, seeds):
    tally, failed = Counter(), []
    for seed in seeds:
        story = tell(seed)
        tally += story.tally
        if story.judge.breaches:
            tally["breach", story.judge.breaches[0][0]] += 1
            failed.append(story)
    print("", *([story] if len(seeds) == 1 and not failed else []), *tally_lines(tally), sep="\n")
    if failed:
        shortest = sorted(failed, key=lambda story: len(str(story)))[:STORIES_SHOWN]
        listed = [f"{s.seed} {': '.join(s.judge.breaches[0])}" for s in failed]
        pytest.fail("\n\n".join([*map(str, shortest), "\n".join(listed)]), pytrace=False)
    if len(seeds) >= ENOUGH:
        for kind, words in COVERED.items():
            met = ", ".join(name for its_kind, name in tally if its_kind == kind)
            assert [word for word in words if word not in met] == [], kind


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_story_that_found_a_fault_finds_none(tell, seed):
    story = tell(seed)
    assert not story.judge.breaches, str(story)
