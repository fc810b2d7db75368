"""Finds the header row, and the column that holds each field."""

from dataclasses import dataclass

from runsconsole.demo.invoices import headings
from runsconsole.demo.invoices.headings import spelling
from runsconsole.demo.invoices.records import UnreadableFile
from runsconsole.demo.invoices.rows import Row, shown

HEADER_WITHIN = 50
MAX_COLUMNS = 1_000

Choice = str | int | None
Ranks = tuple[set[str], ...]


@dataclass(frozen=True)
class Columns:
    header: Row
    number: int
    amount: int
    date: int | None
    supplier: int | None
    currency: int | None
    side: int | None


@dataclass(frozen=True)
class Wanted:
    """The user's choice of columns, by name or by position from 1."""

    number: Choice = None
    amount: Choice = None
    date: Choice = None
    supplier: Choice = None

    def matches(self, row: Row) -> int:
        """How many of the two required columns this row names; -1 if it is empty."""
        if not any(row.cells):
            return -1
        number = _candidates(row, self.number, headings.NUMBER)
        return bool(number) + bool(_candidates(row, self.amount, headings.AMOUNT))

    def locate(self, rows: list[Row], has_header: bool) -> Columns:
        header = max(rows[:HEADER_WITHIN], key=self._likeness)
        if not has_header:
            header = Row(0, [f"column {place + 1}" for place in range(len(header.cells))])
        number = _required(header, "number", self.number, headings.NUMBER)
        amount = _required(header, "amount", self.amount, headings.AMOUNT)
        if number == amount:
            raise UnreadableFile("number_column and amount_column are one column. Choose two.")
        return Columns(
            header,
            number,
            amount,
            date=_optional(header, "date", self.date, headings.DATE),
            supplier=_optional(header, "supplier", self.supplier, headings.SUPPLIER),
            currency=_optional(header, "currency", None, headings.CURRENCY_CODE),
            side=_optional(header, "side", None, headings.SIDE),
        )

    def _likeness(self, row: Row) -> tuple[int, int]:
        # The first full match wins. Failing that, the widest row makes the best message.
        matches = self.matches(row)
        return matches, 0 if matches == 2 else len(row.filled)


def _candidates(row: Row, choice: Choice, ranks: Ranks) -> list[int]:
    cells = row.cells[:MAX_COLUMNS]
    if isinstance(choice, int):
        return [choice - 1] if 0 < choice <= len(cells) and cells[choice - 1] != "" else []
    if choice is not None:
        if exact := [place for place, cell in enumerate(cells) if str(cell) == choice.strip()]:
            return exact
        ranks = ({spelling(choice)} - {""},)
    names = [spelling(cell) for cell in cells]
    for rank in ranks:
        if found := [place for place, name in enumerate(names) if name in rank]:
            return found
    return []


def _required(header: Row, role: str, choice: Choice, ranks: Ranks) -> int:
    found = _candidates(header, choice, ranks)
    if len(found) == 1:
        return found[0]
    if found:
        names = " or ".join(f"{shown(header.cell(at))} (column {at + 1})" for at in found[:10])
        problem = f"on line {header.line}, the {role} could be {names}"
    else:
        missing = f"the invoice {role}" if choice is None else shown(choice)
        names = ", ".join(map(shown, header.filled[:20]))
        problem = f"no column is named for {missing}; line {header.line or 1} has {names}"
    raise UnreadableFile(f"{problem}. Choose one with {role}_column, by name or position.")


def _optional(header: Row, role: str, choice: Choice, ranks: Ranks) -> int | None:
    if choice is not None:
        return _required(header, role, choice, ranks)
    found = _candidates(header, None, ranks)
    return found[0] if len(found) == 1 else None
