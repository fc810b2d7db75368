import shlex
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from runsconsole.starter import write_starter
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Write a first workflow and its test."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "folder", nargs="?", type=Path, default=Path(), help="this one by default"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        folder = options["folder"]
        written = [str(path) for path in write_starter(folder)]
        self.answer(
            {"written": written},
            f"Wrote {', '.join(written)}. Next:",
            "",
            *([f"  cd {shlex.quote(str(folder))}"] if folder != Path() else []),
            "  pytest",
            "  export RUNSCONSOLE_WORKFLOWS=workflows",
            """  runsconsole start welcome --input '{"names": ["North", "South"]}'""",
            "  runsconsole adduser me --role operator",
            "  runsconsole up",
        )
