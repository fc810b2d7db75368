"""Tells rows that are no invoices (totals, remarks, repeated headers) from those that are."""

import re
from collections.abc import Iterator
from decimal import Decimal

from runsconsole.demo.invoices.columns import Columns
from runsconsole.demo.invoices.entries import Entry
from runsconsole.demo.invoices.headings import spelling
from runsconsole.demo.invoices.records import UnreadableFile
from runsconsole.demo.invoices.rows import Formula, shown

_TOTAL_WORD = (
    r"(?:(?:grand|sub|page|overall)[- ]?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|totaal|"
    r"totale|(?:balance )?(?:carried|brought) forward"
)
_TOTAL = re.compile(rf"(?:{_TOTAL_WORD})[ :.]*", re.IGNORECASE)
_QUALIFIED_TOTAL = re.compile(rf"(?:{_TOTAL_WORD})[ :].*|.* (?:{_TOTAL_WORD}):?", re.IGNORECASE)


def mark_strays(entries: list[Entry], columns: Columns) -> Iterator[tuple[Entry, str | None]]:
    """Each entry, with the reason to skip it if there is one."""
    overall = section = Decimal(0)
    for entry in entries:
        reason = _remark(entry, columns)
        if not reason and _is_total(entry, columns, entry.amount in (overall, section)):
            reason = f"is a total ({shown(entry.written)}), not an invoice"
            section = Decimal(0)
        if not reason:
            _require_results(entry, columns)
            overall += entry.amount or 0
            section += entry.amount or 0
        yield entry, reason


def _remark(entry: Entry, columns: Columns) -> str | None:
    row, header = entry.row, columns.header
    if entry.amount is None:
        names, known = [spelling(cell) for cell in row.filled], list(map(spelling, header.filled))
        if names == known:
            return "repeats the header"
        if {spelling(header.cell(at)) for at in (columns.number, columns.amount)} <= set(names):
            raise UnreadableFile(
                f"line {row.line} starts a second table with other columns. Make one file for each."
            )
    if not entry.number and not re.search(r"\d", entry.written):
        return f"has no invoice number and no amount: {shown(', '.join(row.filled))}"
    prose = len(re.findall(r"[^\W\d]{2,}", entry.number)) > 1 and " " in entry.number
    if len(row.filled) == 1 and entry.number and (prose or not re.search(r"\d", entry.number)):
        return f"is a remark, not an invoice: {shown(entry.number)}"
    return None


def _is_total(entry: Entry, columns: Columns, adds_up: bool) -> bool:
    row = entry.row
    # Companies and cost centres are called "Total" too, so a label alone is not always proof.
    undated = row.cell(columns.date) == ""
    bare = undated and row.cell(columns.supplier) == ""
    if _TOTAL.fullmatch(entry.number):
        return True
    if _QUALIFIED_TOTAL.fullmatch(entry.number):
        return bare
    if entry.number:
        return adds_up and bare and bool(_TOTAL.fullmatch(row.filled[0]))
    if any(_TOTAL.fullmatch(text) or _QUALIFIED_TOTAL.fullmatch(text) for text in row.filled):
        return undated or adds_up
    return bare and (adds_up or entry.written.upper().startswith(("=SUM(", "=SUBTOTAL(")))


def _require_results(entry: Entry, columns: Columns) -> None:
    for cell in (entry.row.cell(columns.number), entry.row.cell(columns.amount)):
        if isinstance(cell, Formula):
            raise UnreadableFile(
                f"line {entry.row.line} has the formula {shown(cell)} but not its result. "
                "Open the workbook in a spreadsheet, recalculate it and save it again."
            )
