"""The demo's own invoice file."""

import csv
import os
import random
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

_PLACES = ("Alderwick", "Brindlemoor", "Copperfen", "Dunmarrow", "Elverstoke", "Foxmarsh")
_TRADES = ("Paper", "Freight", "Catering", "Joinery", "Electrical", "Print", "Glazing")
_FORMS = ("Ltd", "& Co", "Group")


def make_invoices(path: str | os.PathLike[str], count: int = 312, first: int = 1) -> Path:
    """Write invoices numbered from `first` on, from invented companies, the same on every call."""
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}.")
    chance = random.Random(312)
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Invoice number", "Date", "Supplier", "Amount"])
        for index in range(count):
            day = date(2025, 1, 2) + timedelta(days=index * 88 // count)
            supplier = " ".join(chance.choice(words) for words in (_PLACES, _TRADES, _FORMS))
            amount = Decimal(chance.randrange(2_500, 950_000)).scaleb(-2)
            writer.writerow([f"INV-{index + first:04}", day, supplier, amount])
    return target
