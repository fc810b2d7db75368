"""Reads invoice files as people save them, and writes a sample one."""

from runsconsole.demo.invoices.reader import read_invoices
from runsconsole.demo.invoices.records import (
    Conflict,
    Invoice,
    InvoiceFile,
    SkippedRow,
    UnreadableFile,
)
from runsconsole.demo.invoices.sample import make_invoices

__all__ = [
    "Conflict",
    "Invoice",
    "InvoiceFile",
    "SkippedRow",
    "UnreadableFile",
    "make_invoices",
    "read_invoices",
]
