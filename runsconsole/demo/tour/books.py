"""Counts postings in the sandbox's own files, where our ledger has no say."""

import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from ledger import conf
from ledger.text import counted


@dataclass(frozen=True)
class Books:
    count: int
    total: Decimal
    numbers: frozenset[str]

    @property
    def duplicates(self) -> int:
        return self.count - len(self.numbers)

    def __str__(self) -> str:
        return (
            f"{counted(self.count, 'posting')}, for {self.total:,} in all, "
            f"with {counted(self.duplicates, 'duplicate')}"
        )


def postings_file() -> Path:
    return conf.home() / "sandbox" / "postings.jsonl"


def read_books() -> Books:
    """Every posting that has not been reversed."""
    undone = {each["posting"] for each in _records(postings_file().with_name("reversals.jsonl"))}
    standing = [each for each in _records(postings_file()) if each["id"] not in undone]
    total = sum((Decimal(each["amount"]) for each in standing), Decimal("0.00"))
    return Books(len(standing), total, frozenset(each["number"] for each in standing))


def _records(path: Path) -> list[dict[str, Any]]:
    # What follows the last line break is still being written.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
