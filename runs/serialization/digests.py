"""The key with which digests are made.

A digest may cover a marked value, and nothing says which do. Without a key, whoever reads the
database could test guesses at a PIN or a date of birth. So all digests of a run have one, derived
from the installation's key at the run's start. The run's row has the id of that key.

Where each data folder has made up a key of its own, that would tie every run to one host. So there
the runs of code that marks nothing are `Portable`.
"""

import hashlib
import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from django.db import connection

from ledger.common import keys, redaction
from ledger.errors import Refused
from runs.authoring import sensitive

_PORTABLE = "~"
_LACKS_THE_KEY = (
    "The run began under a secret key that this process lacks. "
    "Add that key to RUNSCONSOLE_FIELD_KEY_FALLBACKS."
)


class Scheme:
    """How a run's digests are made. Runs that compare digests share one."""

    def __init__(self, key: bytes | None, *, format_1: bool = False) -> None:
        self.key, self.format_1 = key, format_1
        self._start = hashlib.sha256() if key is None else hashlib.blake2b(key=key)
        self.key_id = "" if key is None else self.of_bytes(b"\xffkey id")[:8]

    def of_bytes(self, raw: bytes) -> str:
        hashed = self._start.copy()
        hashed.update(raw)
        return hashed.hexdigest()[:32]

    def of_text(self, text: str) -> str:
        hashed = self._start.copy()
        hashed.update(text.encode("utf-8", "surrogatepass"))
        return hashed.hexdigest()[:32]

    def of_secret(self, text: str) -> str:
        """For text that is known to be stored encrypted."""
        return self.of_text(text)


class Portable(Scheme):
    """Needs its key only for a secret that the run meets after all, such as a reply's token."""

    def __init__(self, key_id: str) -> None:
        super().__init__(b"runsconsole portable digests")
        self.key_id = key_id

    def of_text(self, text: str) -> str:
        return self.of_secret(text) if redaction.may_be_in(text) else super().of_text(text)

    def of_secret(self, text: str) -> str:
        for scheme in known():
            if _portable_id(scheme) == self.key_id:
                return scheme.of_text(text)
        raise Refused(_LACKS_THE_KEY)


FORMAT_1 = Scheme(None, format_1=True)
UNKEYED = Scheme(None)
"""For digests that are not stored, or that cover nothing secret. It holds outside a pass."""

_scheme = ContextVar("digest_scheme", default=UNKEYED)
current = _scheme.get


@contextmanager
def using(scheme: Scheme) -> Iterator[None]:
    token = _scheme.set(scheme)
    try:
        yield
    finally:
        _scheme.reset(token)


def newest() -> Scheme:
    return _derived(keys.current())


def for_a_new_run() -> Scheme:
    """SQLite's one data folder is shared by all processes, and its key with it."""
    if keys.is_made_up() and not sensitive.Use.seen and connection.vendor == "postgresql":
        return _portable(_portable_id(newest()))
    return newest()


def known() -> list[Scheme]:
    """One for each of this process's keys, the newest first."""
    return [_derived(key) for key in keys.known()]


def find(key_id: str) -> Scheme | None:
    """A run's scheme, by its `digest_key`, unless this process lacks that key."""
    if not key_id:
        return FORMAT_1
    if key_id.startswith(_PORTABLE):
        return _portable(key_id)
    if (usual := newest()).key_id == key_id:
        return usual
    return next((scheme for scheme in known() if scheme.key_id == key_id), None)


def require(key_id: str) -> Scheme:
    if (scheme := find(key_id)) is None:
        raise Refused(_LACKS_THE_KEY)
    return scheme


def _portable_id(keyed: Scheme) -> str:
    return _PORTABLE + keyed.key_id[1:]


_portable = lru_cache(maxsize=64)(Portable)


@lru_cache(maxsize=16)
def _derived(key: keys.Key) -> Scheme:
    raw = key.encode() if isinstance(key, str) else key
    return Scheme(hmac.digest(raw, b"runsconsole digests", "sha256"))
