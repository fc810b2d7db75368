from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from runsconsole.backups.folder import restore
from runsconsole.management.commands import markrestored


class Command(markrestored.Command):
    help = "Restore a backup, and have its runs look up each write before they send it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--replace", action="store_true", help="lose what the database holds")

    def handle(self, *args: Any, **options: Any) -> None:
        self.report(restore(options["folder"].absolute(), replace=options["replace"]))
