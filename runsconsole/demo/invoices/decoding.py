"""Turns bytes into text without garbling it."""

import codecs
import re

from runsconsole.demo.invoices.records import UnreadableFile

# The UTF-32 mark begins with the UTF-16 one, so it goes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1e]")
# Read as Windows-1252, other scripts give runs of accents, other code pages give rare signs
# inside words, and UTF-8 gives pairs that begin with a capital A.
_GARBLED = re.compile(
    r"[^\x00-\x7f\xa0]{4}|[\ufffdŸƒ†‡ˆ‰˜¤¦¨¬¯¸]|[ÂÃ][\xa0-\xbf]"  # noqa: RUF001
    r"|[A-Za-zà-ÿ][‚„¹³¿£][a-z]|[a-z][ŽŠŒ]"  # noqa: RUF001
)
_FIX = "Save it as CSV UTF-8, or give its encoding, such as encoding='cp1251'."


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    encoding = encoding or _declared(data)
    if encoding:
        return _decode_as(data, encoding)
    head = data[:4096]
    if len(_CONTROLS.findall(head)) * 50 > len(head) or head.count(0) * 2 > len(head):
        raise UnreadableFile("it holds binary data. Save the invoices as CSV or XLSX.")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    if garbled := _GARBLED.search(text):
        line = len(text[: garbled.end()].splitlines())
        raise UnreadableFile(
            f"line {line} is neither UTF-8 nor Western European text ({garbled[0]!r}). {_FIX}"
        )
    notes.append(f"The file is not UTF-8, and was read as Windows-1252. If that is wrong: {_FIX}")
    return text


def _declared(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = data[0:400:2], data[1:400:2]
    if odd.count(0) * 2 > len(odd) and even.count(0) * 10 < len(even):
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and odd.count(0) * 10 < len(odd):
        return "utf-16-be"
    return None


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(f"line {line} is not valid {encoding}. {_FIX}") from None
    except (LookupError, ValueError):
        raise UnreadableFile(f"{encoding!r} is not a text encoding. {_FIX}") from None
