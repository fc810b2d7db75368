"""Where credentials come from.

In order: the function named by RUNSCONSOLE_CREDENTIAL_READER, the value that a person entered, the
file credentials/NAME in the data folder, and the variable RUNSCONSOLE_CREDENTIAL_<NAME>.
"""

import json
import os
import re
from datetime import UTC, datetime

from django.utils.crypto import salted_hmac
from django.utils.module_loading import import_string

from ledger.common import clock
from ledger.common.encryption import Unopenable
from ledger.common.settings import conf
from ledger.common.text import remember_secret
from ledger.errors import Invalid
from runs.authoring import credential_store as store
from runs.authoring.errors import CredentialUnavailable

_SALT = "runs.credentials"  # Blockers store fingerprints, so this never changes.
MAX_BYTES = 64 * 1024
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_. -]{0,99}")


def read(name: str) -> str:
    value, expires_at = _find(name)
    if not value:
        raise CredentialUnavailable(name, f"The credential {name} is missing.")
    remember_secret(name, value)
    if expires_at is not None and expires_at <= clock.now():
        when = f"{expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        raise CredentialUnavailable(name, f"The credential {name} expired at {when}.")
    return value


def fingerprint(name: str) -> str:
    """Changes when the credential is renewed, and reveals nothing. Empty if it is unusable."""
    try:
        return salted_hmac(_SALT, read(name), algorithm="sha256").hexdigest()[:16]
    except CredentialUnavailable:
        return ""


def put(name: str, value: str, expires_at: datetime | None = None) -> None:
    """Keep a credential in the database, encrypted."""
    _check(name)
    if not 0 < len(value) <= MAX_BYTES:
        raise Invalid(f"A credential's value has 1 to {MAX_BYTES:,} characters.")
    remember_secret(name, value)
    store.save(name, value, expires_at)


def _check(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid("A credential's name has up to 100 letters, digits, spaces and ._-")


def _find(name: str) -> tuple[str, datetime | None]:
    _check(name)
    if (reader := conf.credential_reader) and (value := import_string(reader)(name)):
        return value, None
    try:
        return store.find(name) or _on_this_host(name)
    except CredentialUnavailable:
        raise
    except Unopenable as error:
        raise CredentialUnavailable(name, f"The credential {name} is closed: {error}.") from None
    except Exception as error:  # No database: before `migrate`, say, or in a unit test.
        if (found := _on_this_host(name))[0]:
            return found
        why = f"The credential {name} cannot be read from the database: {type(error).__name__}."
        raise CredentialUnavailable(name, why) from None


def _on_this_host(name: str) -> tuple[str, datetime | None]:
    path = conf.home / "credentials" / name
    try:
        text = path.read_text(encoding="utf-8").strip()
    except FileNotFoundError:
        return os.environ.get(
            f"RUNSCONSOLE_CREDENTIAL_{re.sub(r'[. -]', '_', name).upper()}", ""
        ), None
    except (OSError, UnicodeError) as error:
        kind = type(error).__name__
        raise CredentialUnavailable(name, f"The credential {name} is unreadable: {kind}.") from None
    try:
        kept = json.loads(text)
        expiry = kept["expires_at"]
        return str(kept["value"]), expiry and datetime.fromisoformat(expiry).astimezone(UTC)
    except (ValueError, TypeError, KeyError):  # a file that holds the bare value
        return text, None
