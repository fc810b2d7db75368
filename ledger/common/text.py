"""Text for people and for the database: no credential, nothing unstorable, of bounded length."""

import base64
import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from ledger.common import redaction

# Shorter values would match ordinary words and numbers.
MIN_SECRET_LENGTH = 6
NAMED = 5
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Replaced whole on a change, so that other threads can read it without a lock.
_secrets: dict[str, str] = {}


def remember_secret(name: str, value: str) -> None:
    """From now on, keep this value, in its usual encodings, out of all that this process stores."""
    global _secrets  # noqa: PLW0603
    if len(value) >= MIN_SECRET_LENGTH and value not in _secrets:
        raw = value.encode("utf-8", "replace")
        forms = (
            value,
            json.dumps(value)[1:-1],
            repr(value)[1:-1],
            quote(raw, safe=""),
            base64.b64encode(raw).decode(),
        )
        _secrets = {**_secrets, **dict.fromkeys(forms, name)}


def knows_secrets() -> bool:
    return bool(_secrets) or redaction.knows_any()


def secret_in(text: str) -> str:
    """The name of a credential whose value is in the text, or an empty string."""
    return next((name for value, name in _secrets.items() if value in text), "") if _secrets else ""


def scrub(text: str) -> str:
    for value, name in _secrets.items():
        text = text.replace(value, f"<credential {name}>")
    return redaction.mend(text)


def unfinished_secret(text: str) -> int:
    """How many of the text's last characters could be the beginning of a secret."""
    longest = 0
    for value in (*_secrets, *redaction.spellings()):
        at = text.find(value[0], max(len(text) - len(value) + 1, 0))
        while at >= 0 and not value.startswith(text[at:]):
            at = text.find(value[0], at + 1)
        longest = max(longest, len(text) - at if at >= 0 else 0)
    return longest


def scrub_for_log(text: str) -> str:
    return redaction.mend_for_all_passes(scrub(text))


def clean(text: object, limit: int = 2000) -> str:
    safe = scrub(str(text))
    if len(safe) > limit:
        safe = safe[: limit - 1] + "…"
    if safe.isprintable():
        return safe
    return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", safe)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listing(things: Iterable[object], count: int = 0) -> str:
    """The first few in words, and how many more there are."""
    names = [str(each) for each in things]
    more = max(count, len(names)) - len(names[:NAMED])
    return ", ".join(names[:NAMED]) + (f" and {more:,} more" if more else "")
