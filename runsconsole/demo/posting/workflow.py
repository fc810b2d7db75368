"""The workflow `invoices`."""

from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from runsconsole import Context, Hold, workflow
from runsconsole.demo.invoices import Conflict, Invoice, InvoiceFile, UnreadableFile, read_invoices
from runsconsole.demo.posting.accounts import post, posted_by_others
from runsconsole.demo.posting.report import Summary, report, summarise
from runsconsole.demo.sandbox.accounts_client import Posting

PARALLEL = 8


def read_file(path: Path, options: dict[str, Any]) -> InvoiceFile:
    try:
        return read_invoices(path, **options)
    except UnreadableFile as error:
        raise Hold(str(error)) from None


@workflow(
    "invoices",
    outline=["Read invoices", "Invoices", "Posting report"],
    # Two runs at once could both find a number unposted.
    concurrency=1,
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
    found = run.step("Read invoices", read_file, path, options)
    if found.notes:
        run.artifact("Notes on the file", "\n".join(found.notes))
    for row in found.skipped:
        run.skip(row.key, row.reason)

    def look_at_accounts() -> dict[str, Decimal]:
        return posted_by_others(run.id, {invoice.number for invoice in found.invoices})

    # An assumption, not a step: others may post these numbers while this run waits for a person.
    already = run.assume("invoices already posted", look_at_accounts, auto_refresh=True)

    def settle(item: Context, entry: Invoice | Conflict) -> Posting | None:
        if isinstance(entry, Conflict):
            raise Hold(entry.reason)
        there = already.get(entry.number)
        if there is None:
            return item.effect("Post", post, entry.number, entry.amount)
        if there != entry.amount:
            raise Hold(
                f"Invoice {entry.number} is for {entry.amount} on line {entry.line}, "
                f"but accounts already has it posted with {there}."
            )
        item.skip(entry.number, f"Line {entry.line} is already posted, with the same amount.")
        return None

    entries: list[Invoice | Conflict] = [*found.invoices, *found.conflicts]
    results = run.each("Invoices", entries, settle, key=_key, parallel=PARALLEL)
    run.artifact("Posting report", report(path, found, results), kind="deliverable")
    return summarise(found, results)


def _key(entry: Invoice | Conflict) -> str:
    return entry.key if isinstance(entry, Conflict) else entry.number
