"""The kill test that compares us with other engines must count what really happened."""

import sys
from contextlib import contextmanager

import pytest

from benchmarks.kills.contestants import Contestant, Ours
from benchmarks.kills.plan import Kill, Moment, plan
from benchmarks.kills.tally import Tally, tally
from benchmarks.kills.trial import trial

KILLS = [Kill(1, Moment.NEVER_LANDS), Kill(3, Moment.LANDED), Kill(5, Moment.LANDS_LATE, 1)]
# Keeps its place with one file an invoice, made before or after the write.
PROGRAM = """
import pathlib, sys, uuid
from benchmarks.kills.programs import accounts

habit, folder = sys.argv[1], pathlib.Path(sys.argv[2])
for number in accounts.INVOICES:
    begun, done = folder / f"{number}.begun", folder / f"{number}.done"
    if not (done if habit == "repeats" else begun).exists():
        begun.touch()
        accounts.post(uuid.uuid4().hex, number)
        done.touch()
print([n for n in accounts.INVOICES if habit == "asks" and not (folder / f"{n}.done").exists()])
"""


class Script(Contestant):
    @contextmanager
    def prepared(self, site):
        yield [sys.executable, "-c", PROGRAM, self.variant, site.folder]


@pytest.mark.parametrize(
    ("habit", "expected"),
    [
        ("repeats", Tally(twice=[3, 5], lost=[], for_a_person=[])),
        ("skips", Tally(twice=[], lost=[1], for_a_person=[])),
        ("asks", Tally(twice=[], lost=[], for_a_person=[1, 3, 5])),
    ],
)
def test_each_habit_is_counted_as_what_it_does_to_the_receiver(blank_site, habit, expected):
    assert trial(Script("", "", habit), blank_site, KILLS, writes=7, timeout=30).tally == expected


def test_a_trial_that_misses_a_kill_gives_no_figures(blank_site):
    with pytest.raises(RuntimeError, match="ended with 0, not -9"):
        trial(Script("", "", "repeats"), blank_site, KILLS[:1], writes=1, timeout=30)


def test_every_repeat_counts_also_of_a_write_that_is_left_for_a_person():
    assert tally(4, [0, 0, 0, 1, 1], [1, 2]) == Tally([0, 0, 1], [3], [1, 2])


def test_a_seed_fixes_the_kills_and_has_each_moment():
    kills = plan(1, 312, 10, late=8)

    assert kills == plan(1, 312, 10, late=8) != plan(2, 312, 10, late=8)
    assert len({kill.invoice for kill in kills} & set(range(312))) == 10
    assert [sum(kill.moment is moment for kill in kills) for moment in Moment] == [3, 3, 3, 1]


@pytest.mark.long
@pytest.mark.parametrize(("variant", "left"), [("lookup", []), ("plain", [1, 3, 5])])
def test_we_finish_with_a_lookup_and_name_each_unknown_write_without(blank_site, variant, left):
    counted = trial(Ours("", "ours", variant), blank_site, KILLS, writes=7, timeout=5).tally

    assert counted == Tally(twice=[], lost=[], for_a_person=left)
