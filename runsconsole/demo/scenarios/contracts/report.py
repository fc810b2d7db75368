"""The deliverables: a summary to read, and a table of every clause."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ledger.common.spreadsheet import cell
from runsconsole.demo.scenarios.contracts.clauses import Document


@dataclass(frozen=True)
class Totals:
    revision: str
    documents: int
    clauses: int
    skipped: int
    not_covered: dict[str, str]


def totals(
    revision: str, documents: Sequence[Document], skipped: Mapping[str, str], gaps: dict[str, str]
) -> Totals:
    clauses = sum(len(document.clauses) for document in documents)
    return Totals(revision, len(documents), clauses, len(skipped), gaps)


def summary(
    revision: str, documents: Sequence[Document], skipped: Mapping[str, str], gaps: dict[str, str]
) -> str:
    total = totals(revision, documents, skipped, gaps)
    sections = {
        "Not covered: changes since this revision": _listed(gaps),
        "By kind": _by_kind(documents),
        "No clause found": [f"- {each.name}" for each in documents if not each.clauses],
        "Skipped": _listed(skipped),
        "Encoding guessed": _listed({each.name: each.note for each in documents if each.note}),
    }
    lines = [f"# Clauses as of {revision}", ""]
    lines.append(f"Documents read: {total.documents:,}. Clauses found: {total.clauses:,}.")
    for heading, body in sections.items():
        lines += ["", f"## {heading}", "", *body] if body else []
    return "\n".join(lines) + "\n"


def table(documents: Sequence[Document], skipped: Mapping[str, str], gaps: dict[str, str]) -> str:
    """What it lacks has rows too, since the file travels without the summary."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["document", "line", "kind", "text"])
    for kind, reasons in (("NOT COVERED", gaps), ("SKIPPED", skipped)):
        writer.writerows([cell(name), "", kind, cell(why)] for name, why in sorted(reasons.items()))
    writer.writerows(
        [cell(document.name), clause.line, clause.kind, cell(clause.text)]
        for document in documents
        for clause in document.clauses
    )
    return text.getvalue()


def _by_kind(documents: Sequence[Document]) -> list[str]:
    wordings: dict[str, Counter[str]] = defaultdict(Counter)
    having: Counter[str] = Counter()
    for document in documents:
        having.update(sorted({clause.kind for clause in document.clauses}))
        for clause in document.clauses:
            wordings[clause.kind][clause.text] += 1
    lines = []
    for kind, count in having.most_common():
        usual, times = wordings[kind].most_common(1)[0]
        lines += [
            f"- {kind}: in {count:,} of {len(documents):,}. Wordings: {len(wordings[kind]):,}.",
            f"  The commonest, in {times:,}: {usual}",
        ]
    return lines


def _listed(reasons: Mapping[str, str]) -> list[str]:
    return [f"- {name}: {reason}" for name, reason in sorted(reasons.items())]
