"""The Idempotency-Key and Retry-After header fields."""

from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from runsconsole import Rejected

MAX_RETRY_AFTER = 86_400.0


def idempotency_key(key: str, *, bare: bool) -> str:
    """The key as a structured-field string (RFC 8941, 3.3.3), which the IETF draft requires."""
    if not (key and key.isascii() and key.isprintable()):
        raise Rejected(f"The idempotency key {key!r} is not printable ASCII.")
    return key if bare else '"' + key.replace("\\", "\\\\").replace('"', '\\"') + '"'


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a count of seconds or a date (RFC 9110, 10.2.3)."""
    value = headers.get("retry-after", "").strip()
    if value.isascii() and value.isdigit():
        return min(float(value), MAX_RETRY_AFTER)
    if (until := _http_date(value)) is None:
        return None
    # The date is on the receiver's clock, so measure from the receiver's "now".
    now = _http_date(headers.get("date", "")) or datetime.now(UTC)
    return min(max((until - now).total_seconds(), 0.0), MAX_RETRY_AFTER)


def _http_date(value: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
