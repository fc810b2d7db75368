from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ledger.common.text import counted
from ledger.integrity.resealing import reseal
from runs.access import totp
from runs.authoring import credential_store
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Seal the audit trail and credentials with the current key, so they need no earlier one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--trust", action="store_true", help="also where a seal cannot be verified"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        done = reseal(trust=options["trust"])
        totp.encrypt_anew()
        renewed = counted(done.verified + done.trusted, "seal")
        self.answer(vars(done), f"Renewed {renewed}, {done.trusted:,} of them on trust.")
        for name in credential_store.reseal():
            self.stderr.write(f"No known key opens the credential {name}. Enter it again.")
        if done.left:
            raise CommandError(
                f"{counted(done.left, 'seal was', 'seals were')} not renewed. Run checkaudit to "
                "see why; if it finds nothing, those runs were busy, so run sealaudit again."
            )
