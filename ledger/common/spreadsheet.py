"""CSV for spreadsheets, in which no cell can be run as a formula."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CHUNK = 64 * 1024


def is_number(value: object) -> bool:
    """Also as text, which is how amounts are kept."""
    return bool(_NUMBER.fullmatch(str(value)))


def cell(value: object) -> str:
    """Text that a spreadsheet would evaluate gets an apostrophe in front. -12.50 is no formula."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, int | float) or is_number(value):
        return str(value)
    text = str(value).encode("utf-8", "backslashreplace").decode().replace("\0", "\\u0000")
    # Spreadsheets skip leading white space, and some read the full-width signs too.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if first in _FORMULA_STARTS or text[:1] in ("\t", "\r", "\n") else text


def lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The file in pieces. Its byte order mark tells Excel that it is UTF-8."""
    buffer = io.StringIO()
    buffer.write("\ufeff")
    # Quoted throughout, so that a semicolon or a tab in a text starts no cell of its own.
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    writer.writerow(map(cell, header))
    for row in rows:
        writer.writerow(map(cell, row))
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def download(
    filename: str, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> StreamingHttpResponse:
    response = StreamingHttpResponse(lines(header, rows), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    return response
