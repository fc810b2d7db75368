"""Turns a document's bytes into text, and says so where that took a guess."""

import codecs
import re

# The UTF-32 mark begins with the UTF-16 one, so it goes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_FORMATS = {b"%PDF-": "a PDF", b"PK\x03\x04": "a ZIP or Office file", b"{\\rtf": "an RTF file"}
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


class NotText(Exception):
    """The message says what the file is instead."""


def decode(data: bytes) -> tuple[str, str]:
    """The text, and a note if some of its characters may be wrong."""
    for start, kind in _FORMATS.items():
        if data.startswith(start):
            raise NotText(f"It is {kind}. Save it as plain text.")
    encoding, note = _encoding(data), ""
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        guess = "windows-1252" if encoding == "utf-8" else encoding
        text = data.decode(guess, "replace")
        note = f"It is not valid {encoding}, and was read as {guess}. Some letters may be wrong."
    if len(_CONTROLS.findall(text[:8192])) * 100 > len(text[:8192]):
        raise NotText("It holds binary data.")
    if not text.strip():
        raise NotText("It is empty.")
    return text, note


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Latin letters in UTF-16 leave every other byte zero.
    even, odd = data[0:400:2], data[1:400:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) * 2 > len(high) and 0 not in low:
            return encoding
    return "utf-8"
