"""Splits CSV text into rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from runsconsole.demo.invoices.columns import HEADER_WITHIN, Wanted
from runsconsole.demo.invoices.records import UnreadableFile
from runsconsole.demo.invoices.rows import PADDING, Row, collect

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def read_delimited(text: str, wanted: Wanted, separator: str | None) -> list[Row]:
    if not text.strip(PADDING + _SEPARATORS):
        return []
    if hint := _EXCEL_HINT.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
    if separator is None:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate, wanted))
    if len(separator) != 1 or separator in '"\r\n ':
        raise UnreadableFile(f"{separator!r} cannot be a separator. Give one sign, such as ';'.")
    return collect(_split(text, separator))


def _fit(text: str, separator: str, wanted: Wanted) -> tuple[int, int]:
    """The separator that reveals the header wins: counting signs is fooled by decimal commas."""
    best = (0, 0)
    try:
        for row in islice(_split(text[:200_000], separator), HEADER_WITHIN):
            best = max(best, (wanted.matches(row), len(row.cells)))
    except UnreadableFile:
        pass  # Reported by the full read, if this separator wins.
    return best


def _split(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text.rstrip("\x1a"), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallows_rows(cells, separator):
                raise csv.Error(f"a quoted value runs on to line {reader.line_num}")
            yield Row(line, [cell.strip(PADDING) for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableFile(
            f"line {line} is not valid CSV ({error}). Look there for an unmatched quotation mark."
        ) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Two stray quotation marks in one column make the rows between them one value."""
    return len(cells) > 1 and any(
        ("\n" in cell or "\r" in cell)
        and cell.count(separator) == (len(cell.splitlines()) - 1) * (len(cells) - 1)
        and re.search(rf"\d{re.escape(separator)}\S|{re.escape(separator)}\d", cell) is not None
        for cell in cells
    )
