"""What both kinds of demo stand on: the file, the data folder, the sandbox and a worker."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from ledger import conf
from ledger.errors import Invalid, Refused
from ledger.text import counted
from runs import catalog
from runsconsole.demo.invoices import InvoiceFile, UnreadableFile, make_invoices, read_invoices
from runsconsole.demo.sandbox.locating import sandbox_address, stop_sandbox
from runsconsole.demo.tour.books import read_books
from runsconsole.demo.tour.memory import Memory, folder
from runsconsole.launching.supervisor import interrupt_on_signals

SAMPLE_SIZE = 312


@dataclass(frozen=True)
class Source:
    path: Path
    found: InvoiceFile

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path.absolute(), read_invoices(path))
        except UnreadableFile as error:
            raise Invalid(str(error)) from None

    @classmethod
    def sample(cls, batch: int = 0) -> Self:
        first = batch * SAMPLE_SIZE + 1
        return cls.read(make_invoices(folder() / f"invoices-{batch + 1}.csv", SAMPLE_SIZE, first))

    def unposted(self) -> list[str]:
        posted = read_books().numbers
        return [each.number for each in self.found.invoices if each.number not in posted]

    def __str__(self) -> str:
        found = self.found
        parts = {
            "to skip": counted(len(found.skipped), "row") if found.skipped else "",
            "to hold": counted(len(found.conflicts), "conflict") if found.conflicts else "",
        }
        rest = "".join(f", {how_many} {what}" for what, how_many in parts.items() if how_many)
        return f"{self.path.name} ({counted(len(found.invoices), 'invoice')}{rest})"


@contextmanager
def demo_folder(*, examples: bool = False) -> Iterator[Memory]:
    """The data folder to ourselves, with its sandbox running."""
    catalog.load()  # A module that cannot be imported would stop every worker.
    interrupt_on_signals()
    folder().mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder() / "demo.lock").acquire(blocking=False))
        except Timeout:
            raise Refused(
                f"A demo is already running on {conf.home()}. "
                "Stop it, or set RUNSCONSOLE_HOME to another folder."
            ) from None
        memory = Memory.read()
        memory.examples |= examples
        memory.write()
        stack.callback(stop_sandbox)
        try:
            sandbox_address()
        except RuntimeError as error:
            raise Refused(str(error)) from None
        yield memory


def announce(source: Source, say: Callable[[str], None]) -> None:
    say(f"A run has started to post {source} to the sandbox accounts service.")
    for note in source.found.notes:
        say(f"Note on the file: {note}")
