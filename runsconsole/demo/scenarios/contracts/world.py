"""A git repository of made-up supply agreements, and a commit that amends some of them."""

import random
from pathlib import Path
from typing import Any

from runsconsole.demo.scenarios.git import commit

_ALWAYS = (
    "The Supplier shall deliver the goods listed in the order form to the Customer's premises.",
    "The Customer shall pay each invoice within {days} days of receiving it.",
    "This agreement is governed by the law of {place}.",
)
_SOMETIMES = (
    "Either party may terminate this agreement by giving {days} days' written notice.",
    "This agreement renews for {months} months unless either party objects in writing.",
    "The Supplier's total liability is limited to the fees paid in the last {months} months.",
    "Each party shall keep the other's business information confidential for {months} months.",
    "The Supplier warrants that the goods will be free of defects for {months} months.",
    "Neither party may assign this agreement without the other's written consent.",
)
AMENDMENT = "The Supplier shall indemnify the Customer against any claim that arises from a recall."


def set_up(sandbox: str, folder: Path, documents: int = 5) -> dict[str, Any]:
    files: dict[str, str | None] = {name_of(n): _agreement(n) for n in range(1, documents + 1)}
    commit(folder / "contracts", "File the signed agreements", files)
    return {"folder": str(folder / "contracts")}


def amend(repository: Path, changed: list[int], removed: int, added: int) -> None:
    files: dict[str, str | None] = {name_of(n): f"{_agreement(n)}\n{AMENDMENT}\n" for n in changed}
    files |= {name_of(removed): None, name_of(added): _agreement(added)}
    commit(repository, "File this week's amendments", files)


def name_of(number: int) -> str:
    return f"agreement-{number:04}.txt"


def _agreement(number: int) -> str:
    dice = random.Random(number)
    terms = {
        "days": dice.choice([14, 30, 30, 60]),
        "months": dice.choice([6, 12, 12, 24]),
        "place": dice.choice(["England", "Ireland", "New York", "Ontario"]),
    }
    clauses = [*_ALWAYS, *dice.sample(_SOMETIMES, dice.randint(1, len(_SOMETIMES)))]
    numbered = [f"{n}. {clause.format(**terms)}" for n, clause in enumerate(clauses, 1)]
    return "\n\n".join([f"Supply agreement {number}", *numbered]) + "\n"
