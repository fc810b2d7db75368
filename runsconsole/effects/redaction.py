"""Keeps credentials out of results and messages, which are stored and shown."""

import json
from collections.abc import Iterable
from urllib.parse import quote


def redact(text: str, secrets: Iterable[str]) -> str:
    """Replace each secret that a receiver echoed, as it is or escaped for JSON or a URL."""
    forms = {
        form
        for secret in secrets
        if secret
        for form in (secret, json.dumps(secret)[1:-1], quote(secret, safe=""))
    }
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "[redacted]")
    return text


def excerpt(text: str, limit: int = 300) -> str:
    line = " ".join(text[: limit * 10].split())
    return line if len(line) <= limit else line[:limit] + "..."
