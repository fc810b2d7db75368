"""The short campaign passes, and fails once a safeguard is taken out."""

import ast
import json
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from campaign import checker, director, parts, plans
from campaign.checker import accounts
from campaign.checker.log import Log, Order, Request
from campaign.inside import inbox
from campaign.outcome import Outcome, total
from campaign.stage import open_stage
from runs.recovery.options import Option
from tests.support.fixtures.programs import missing
from tests.support.servers import MissingProgram

pytestmark = pytest.mark.timeout(600)

TWICE = "times, with 0 approved repeats"
HARM = {
    "fencing": "by a worker without the lease",
    "lookup": TWICE,
    "intent": TWICE,
    "single-use": "One approval covered 2 writes",
    "proof-of-death": TWICE,
    "kill-timer": TWICE,
    "once": TWICE,
    "match": "/charge stands with",
    "orphans-and-twins": TWICE,
    "closing": "/tax is lost",
    "undo-once": "undone more often than it was written",
    "child-undo": "or it was to be undone",
    "inheritance": TWICE,
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    try:
        with open_stage(tmp_path_factory.mktemp("campaign")) as stage:
            yield stage
    except MissingProgram as error:
        missing(str(error))


def test_every_guarantee_holds_through_deploys_and_every_kind_of_fault_in_every_window(stage):
    outcome = director.run(stage, plans.SHORT, seed=1)

    assert outcome.passed, f"{outcome.report()}\n{stage.log.read_text()[-5000:]}"
    assert all(outcome.tables["Faults by kind"][kind] for kind in plans.WINDOWS)
    assert all(outcome.tables["Faults by window"].values())
    work = outcome.tables["Work"]
    for each in ("deploys", "runs: children", "runs: restarts", "sagas undone", "effects: tool"):
        assert work[each], each
    assert work["calls answered by a once name"]
    assert outcome.tables["What people did"]["two at once"]


@pytest.mark.parametrize(
    "safeguard",
    [pytest.param(each, marks=[pytest.mark.long] * (each != "intent")) for each in plans.SABOTAGE],
)
def test_the_checker_reports_a_safeguard_that_is_taken_out(stage, safeguard):
    outcome = director.run(stage, plans.SABOTAGE[safeguard], seed=1)

    assert any(HARM[safeguard] in breach for breach in outcome.breaches), outcome.report()


def test_ten_parts_deal_three_thousand_faults_and_each_kind_in_each_of_its_windows():
    dealt = [card for seed in range(1, 11) for card in plans.PART.deck(seed)]

    assert (len(dealt), plans.PART.effects * 10) == (3000, 300_000)
    assert set(dealt) == {(kind, w) for kind, windows in plans.WINDOWS.items() for w in windows}
    assert plans.PART.deck(seed=1) == dealt[:300] != plans.PART.deck(seed=2)


def test_parts_that_have_passed_are_summed_and_not_run_again(tmp_path):
    for seed in (1, 2):
        kept = Outcome(
            [seed], 60, {"Faults by kind": {"kill -9": 3}, "Work": {"effects": 7}}, [], []
        )
        (tmp_path / f"seed-{seed}.json").write_text(json.dumps(asdict(kept)))

    outcome = total(list(parts.run(plans.PART, [1, 2], 1, tmp_path)))

    assert (
        outcome.headline() == "Seeds 1, 2: 6 faults over 14 effects in 120 s. Passed: 0 breaches."
    )


@pytest.mark.parametrize(
    ("ending", "landed", "agreed", "words"),
    [
        ("completed", [100], "", ""),
        ("completed", [100, -100, 100], "", ""),
        ("completed", [100, 100], "repeat", ""),
        ("completed", [100, 100, -100], "", TWICE),
        ("completed", [100, -100], "", "is lost"),
        ("completed", [], "gap", "is lost"),
        ("partial_complete", [], "", "is lost"),
        ("partial_complete", [], "gap", ""),
        ("completed", [99], "old value", "stands with [99]"),
        ("partial_complete", [99], "old value", ""),
        ("failed_closed", [100, -100], "", ""),
        ("failed_closed", [100], "", "was to be undone"),
        ("failed_closed", [100, -100, -100], "", "undone more often"),
    ],
)
def test_the_checker_counts_by_meaning_and_net_of_undos(ending, landed, agreed, words):
    """Each request has a key of its own. An amount below zero stands for an undo."""
    log, rolled_back = Log([Order("repriced", "order-1", 0)]), ending == "failed_closed"
    for key, amount in enumerate(landed):
        kind = "undo" if amount < 0 else "checked"
        log.landings.append(Request(0, kind, "order-1/charge", abs(amount), str(key), 1))
    if not rolled_back:
        log.landings.append(Request(0, "checked", "order-1/total", 1, "total", 1))
    log.agreed[agreed, "order-1/charge"].add("an approval")
    run = SimpleNamespace(state=ending, ended_at=1, result="0", rolling_back=rolled_back)
    books = SimpleNamespace(last_runs={"order-1": run})

    found = [*accounts.none_twice(books, log), *accounts.each_has_its_due(books, log)]

    assert [words in breach for breach in found] == [True] * bool(words), found


def test_the_checker_imports_nothing_of_the_product():
    folder, imported = Path(checker.__file__).parent, set()
    for path in [*folder.glob("*.py"), folder.parent / "terms.py"]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)

    ours = [name for name in imported if name.startswith("campaign")]
    assert "psycopg" in imported
    assert not [
        name for name in imported if name.startswith(("runs", "ledger", "approvals", "django"))
    ]
    assert all(name.startswith(("campaign.checker", "campaign.terms")) for name in ours)


def test_an_operator_who_skips_an_item_agrees_to_the_gap_of_that_item_alone():
    skip = Option("Skips the item 50.", covers=("50",))
    skip.name = "skip"

    assert inbox._terms("batch-1", skip) == [("gap", "batch-1/50")]
