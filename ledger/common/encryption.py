"""Encrypts marked values. With AES-SIV, equal values give equal text under one key."""

import base64
import hmac
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ledger.common import keys

PLACEHOLDER = re.compile(r"<hidden( [0-9a-f]{6})?>")


class Unopenable(ValueError):
    """None of this process's keys fits."""


def seal(text: str) -> str:
    cipher = _cipher(keys.current())
    return base64.b64encode(cipher.encrypt(text.encode(), None)).decode()


def unseal(sealed: str) -> str:
    from cryptography.exceptions import InvalidTag

    for key in keys.known():
        with suppress(InvalidTag):
            return str(_cipher(key).decrypt(base64.b64decode(sealed), None).decode())
    raise Unopenable(
        "a value was encrypted with a key that this process lacks; "
        "add that key to RUNSCONSOLE_FIELD_KEY_FALLBACKS"
    )


def placeholder(sealed: str) -> str:
    """Lets a person see that a value has changed, and nothing else."""
    return f"<hidden {base64.b64decode(sealed[:4]).hex()}>"


@lru_cache(maxsize=16)
def _cipher(secret: keys.Key) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV  # Slow to import.

    raw = secret.encode() if isinstance(secret, str) else secret
    return AESSIV(hmac.digest(raw, b"runsconsole marked fields", "sha512"))
