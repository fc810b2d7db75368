import re
import sys
from argparse import ArgumentParser
from datetime import datetime
from getpass import getpass
from typing import Any

from ledger import admin_events
from ledger.common import clock
from ledger.errors import Invalid, NotFound
from runs.authoring import credential_store, credentials
from runs.handoff.sections import time_of
from runs.search.filters import moment
from runsconsole.terminal.command import ConsoleCommand

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Command(ConsoleCommand):
    help = (
        "Set or renew a credential. Its value is read from standard input or a prompt, "
        "so that it stays out of the shell's history."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="as in run.secret(NAME)")
        parser.add_argument(
            "--expires", metavar="WHEN", help="a date, a time, or a span such as 90m, 12h or 30d"
        )
        parser.add_argument("--remove", action="store_true", help="delete the entered value")

    def _remove(self, name: str) -> None:
        if not credential_store.remove(name):
            raise NotFound(f"No value was entered for the credential {name[:100]!r}.")
        message = f"Removed the credential {name}."
        admin_events.record(admin_events.Kind.CREDENTIAL, message, subject=name)
        self.answer({"name": name, "removed": True}, message)

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["name"]
        if options["remove"]:
            self._remove(name)
            return
        expires = None if options["expires"] is None else _expiry(options["expires"])
        credentials.put(name, _read_value(name), expires)
        iso = expires.isoformat() if expires else None
        until = f" It expires at {time_of(iso)}." if iso else ""
        message = f"Stored the credential {name}.{until}"
        admin_events.record(admin_events.Kind.CREDENTIAL, message, subject=name)
        self.answer({"name": name, "expires_at": iso}, message)


def _expiry(text: str) -> datetime:
    span = re.fullmatch(r"([0-9]{1,5})([smhdw])", text)
    when = clock.after(int(span[1]) * _UNITS[span[2]]) if span else moment(text)
    if when is None or when <= clock.now():
        raise Invalid(f"--expires must lie in the future, and {text[:80]!r} does not.")
    return when


def _read_value(name: str) -> str:
    try:
        if sys.stdin.isatty():
            return getpass(f"Value of {name}: ")
        # Reading past the limit lets a value that is too long be refused rather than cut.
        return sys.stdin.read(credentials.MAX_BYTES + 3).removesuffix("\n").removesuffix("\r")
    except EOFError:
        raise Invalid("No value was typed.") from None
    except UnicodeError:
        raise Invalid("A credential's value must be UTF-8 text.") from None
