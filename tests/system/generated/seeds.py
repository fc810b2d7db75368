"""Tells the stories of ranges of seeds. GENERATED_SEEDS=1000-5999 names others, or just one."""

import os
from collections import Counter
from itertools import groupby

import pytest

STORIES_SHOWN = 3
ENOUGH = 75
"""So many stories meet all that a test says that they cover."""


def ranges(usual):
    return [_range(each) for each in os.environ.get("GENERATED_SEEDS", usual).split(",")]


def _range(text):
    first, _, last = text.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    return pytest.param(seeds, id=text, marks=pytest.mark.timeout(300 + 5 * len(seeds)))


def _tally_lines(tally):
    for kind, group in groupby(sorted(tally), lambda key: key[0]):
        counts = Counter({name: tally[kind, name] for _, name in group})
        parts = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
        yield f"{kind}: {counts.total():,} ({parts})"


def check_all(tell, seeds, covered):
    """Fail if a story has a breach, or if the tally lacks one of the words in `covered`."""
    tally, failed = Counter(), []
    for seed in seeds:
        story = tell(seed)
        tally += story.tally
        if story.judge.breaches:
            tally["breach", story.judge.breaches[0][0]] += 1
            failed.append(story)
    print("", *([story] if len(seeds) == 1 and not failed else []), *_tally_lines(tally), sep="\n")
    if failed:
        shortest = sorted(failed, key=lambda story: len(str(story)))[:STORIES_SHOWN]
        listed = [f"{s.seed} {': '.join(s.judge.breaches[0])}" for s in failed]
        pytest.fail("\n\n".join([*map(str, shortest), "\n".join(listed)]), pytrace=False)
    if len(seeds) >= ENOUGH:
        for kind, words in covered.items():
            met = ", ".join(name for its_kind, name in tally if its_kind == kind)
            assert [word for word in words if word not in met] == [], kind
