"""The workflow `invoices`."""

from pathlib import Path
from typing import Any, Literal

from runsconsole import Context, Hold, workflow
from runsconsole.demo.invoices import Conflict, Invoice, InvoiceFile, UnreadableFile, read_invoices
from runsconsole.demo.posting.batch import Batch, open_books
from runsconsole.demo.posting.duplicates import Finding, nothing_new, posted_by_others
from runsconsole.demo.posting.history import READ_STEP, WORKFLOW, not_sent_by
from runsconsole.demo.posting.report import Summary, report, summarise

PARALLEL = 8


def read_file(path: Path, options: dict[str, Any]) -> InvoiceFile:
    try:
        return read_invoices(path, **options)
    except UnreadableFile as error:
        raise Hold(str(error)) from None


@workflow(
    WORKFLOW, title="Invoices of {path.name}", outline=[READ_STEP, "Invoices", "Posting report"]
)
def post_invoices(
    run: Context,
    path: Path,
    number_column: str | int | None = None,
    amount_column: str | int | None = None,
    date_column: str | int | None = None,
    supplier_column: str | int | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    has_header: bool = True,
) -> Summary:
    """Post each invoice of a file to the accounts service, once."""
    options = {
        "number_column": number_column,
        "amount_column": amount_column,
        "date_column": date_column,
        "supplier_column": supplier_column,
        "decimal_mark": decimal_mark,
        "date_order": date_order,
        "encoding": encoding,
        "separator": separator,
        "sheet": sheet,
        "has_header": has_header,
    }
    found = run.step(READ_STEP, read_file, path, options)
    if found.notes:
        run.artifact("Notes on the file", "\n".join(found.notes))
    for row in found.skipped:
        run.skip(row.key, row.reason)

    invoices = found.by_key()
    books = run.step("Open the books", open_books, run.id, path, options)

    def look_at_accounts() -> dict[str, Finding]:
        return posted_by_others(run.id, invoices)

    # An assumption, not a step: others may post these invoices while this run waits for a person.
    already = run.assume(
        "invoices already posted", look_at_accounts, tolerance=nothing_new, auto_refresh=True
    )
    batch = Batch(invoices, books, already)
    entries: list[Invoice | Conflict] = [*found.invoices, *found.conflicts]
    results = run.each(
        "Invoices",
        entries,
        batch.settle,
        key=batch.key,
        former_key=batch.former_key,
        parallel=PARALLEL,
    )
    keys = [posting.key for posting in results if posting]
    shared = run.step("Find what other runs posted", not_sent_by, run.id, keys)
    run.artifact("Posting report", report(path, found, results, shared), kind="deliverable")
    return summarise(found, results, shared)
