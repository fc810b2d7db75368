"""Reads invoice numbers, which spreadsheets like to turn into something else."""

import datetime
import re

from runsconsole.demo.invoices.records import UnreadableFile
from runsconsole.demo.invoices.rows import Cell, Numeric, shown

_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_PADDED_FORMAT = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')


def read_number(cell: Cell, line: int) -> str:
    if isinstance(cell, datetime.date):
        raise _damaged(cell, line, "a date")
    if isinstance(cell, Numeric):
        if abs(cell.value) >= 10**15 or cell.value % 1:
            raise _damaged(cell, line, "a figure that may have lost digits")
        # A format such as "INV-"0000 is part of the number that people see.
        if padded := _PADDED_FORMAT.fullmatch(cell.format):
            return re.sub(r'["\\]', "", padded[1]) + str(int(cell.value)).zfill(len(padded[2]))
        return str(int(cell.value))
    if _SCIENTIFIC.fullmatch(cell):
        raise _damaged(cell, line, "scientific notation, which drops digits")
    if wrapped := _KEPT_AS_TEXT.fullmatch(cell):
        return wrapped[1].strip()
    # A dash or the like stands for "none".
    return str(cell) if any(sign.isalnum() for sign in cell) else ""


def without_float_tails(numbers: dict[int, str], notes: list[str]) -> dict[int, str]:
    """Undo an export of whole numbers as floats, which shows as '.0' on every one."""
    figures = [number for number in numbers.values() if re.search(r"\d", number)]
    if not figures or not all(re.fullmatch(r"\d+[.,]0", number) for number in figures):
        return numbers
    notes.append(f"Every invoice number ends like {shown(figures[0])}; the '.0' was dropped.")
    return {line: re.sub(r"[.,]0$", "", number) for line, number in numbers.items()}


def _damaged(cell: Cell, line: int, into: str) -> UnreadableFile:
    return UnreadableFile(
        f"line {line} has the invoice number {shown(cell)}: a spreadsheet has turned it into "
        f"{into}. Export it again with that column formatted as text."
    )
