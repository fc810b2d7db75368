"""The workflow. Each document rests on its own file alone, so a change redoes only that one."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from runsconsole import Context, Hold, workflow
from runsconsole.demo.scenarios.contracts import report
from runsconsole.demo.scenarios.contracts.clauses import Document, extract_clauses
from runsconsole.demo.scenarios.contracts.snapshots import (
    Snapshot,
    changes_since,
    read_copy,
    same_files,
    take_snapshot,
)
from runsconsole.demo.scenarios.contracts.text import NotText, text_of


@workflow(
    "contracts",
    title=lambda folder: f"Clauses of the folder {Path(folder).name}",
    outline=["Find the folder", "Documents", "Summary", "Clauses.csv"],
)
def contracts(
    run: Context, folder: str, recheck_seconds: Annotated[float, Field(gt=0, le=3600)] = 2
) -> report.Totals:
    """Extract the clauses of every document in a folder, and summarise them."""
    root = run.step("Find the folder", find_folder, folder)
    source: Snapshot = run.assume(
        "source", take_snapshot, root, every=recheck_seconds, tolerance=same_files
    )
    if not source.files:
        raise Hold(f"{root} no longer holds any document.")
    for name, reason in source.left_out.items():
        run.skip(name, reason)

    def read(item: Context, name: str) -> Document:
        this_file = item.resting_on(("source", "files", name))
        document = this_file.step("Extract clauses", read_document, name, source.files[name])
        if document.unreadable:
            item.skip(name, document.unreadable)
        return document

    documents = run.each("Documents", source.files, read)

    # The summary rests on the whole source. After keep_frozen it names what it does not cover.
    gaps = run.step("Compare with the folder", changes_since, root, source)
    if gaps:
        # If the change came after the last check, waking from this brings on another.
        run.sleep("Check the source once more", 1)
    skipped = source.left_out | {each.key: each.reason for each in documents.skipped}
    summary = report.summary(source.revision, documents, skipped, gaps)
    run.artifact("Summary", summary, "deliverable", partial=bool(gaps))
    table = report.table(documents, skipped, gaps)
    run.artifact("Clauses.csv", table, "deliverable", partial=bool(gaps))
    return report.totals(source.revision, documents, skipped, gaps)


def find_folder(folder: str) -> str:
    root = Path(folder).expanduser().resolve()
    if not folder or not root.is_dir():
        raise Hold(f"{folder!r} is not a folder. Create it and retry, or replace the input.")
    found = take_snapshot(str(root))
    if not found.files:
        why = "".join(f" {name}: {why}" for name, why in list(found.left_out.items())[:3])
        raise Hold(f"{root} holds no documents. Add some and retry, or replace the input.{why}")
    return str(root)


def read_document(name: str, digest: str) -> Document:
    """Reads the recorded content, whatever has become of the file since."""
    try:
        text, note = text_of(read_copy(digest))
    except NotText as why:
        return Document(name, unreadable=str(why))
    return Document(name, extract_clauses(text), note)
