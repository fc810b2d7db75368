"""A run's outputs: the list, a preview, and the difference between two versions."""

import difflib
import re
from dataclasses import dataclass
from itertools import islice

from django.core.paginator import Page, Paginator
from django.db.models import Case, When

from ledger.models import Artifact
from runs.handoff.caveats import ArtifactCaveats
from runs.models import Run

LISTED, PREVIEW_BYTES = 12, 100_000
# Comparing takes time that grows with the square of the lines that differ.
DIFF_BYTES, DIFF_LINES = 2**20, 3000
_MARKS = {"+": "good", "-": "warn", "@": "idle"}


@dataclass(frozen=True)
class Preview:
    text: str
    is_cut: bool


def current(run: Run, page: str | None) -> "Page[Artifact]":
    rows = Artifact.objects.of(run).current()
    kinds = Case(*(When(kind=kind, then=n) for n, kind in enumerate(Artifact.Kind.values)))
    return Paginator(rows.defer("content").order_by(kinds, "-pk"), LISTED).get_page(page)


def file_of(artifact: Artifact, standing: ArtifactCaveats, *, exact: bool) -> tuple[bytes, str]:
    """The content and name of a download. A file travels without its page, so it has the caveats.

    Its name begins with the gravest. Prose also gets them as its first lines, unless `exact`;
    anything that a program may read is left as it is.
    """
    name = re.sub(r"[^\w. -]", "_", artifact.name).strip(". ") or "artifact"
    name += ".txt" if artifact.is_text and "." not in name else ""
    content = bytes(artifact.content)
    if not standing.caveats:
        return content, name
    if is_prose(artifact) and not exact:
        lines = [f"{each.word.upper()}: {each.text}\n" for each in standing.caveats]
        content = "".join([*lines, "\n"]).encode() + content
    return content, f"{standing.word.upper()} - {name}"


def is_prose(artifact: Artifact) -> bool:
    _, dot, suffix = artifact.name.lower().rpartition(".")
    is_data = bytes(artifact.content[:100]).lstrip()[:1] in (b"{", b"[", b"<")
    return artifact.is_text and not is_data and (not dot or suffix in ("txt", "md"))


def preview(artifact: Artifact) -> Preview | None:
    if not artifact.is_text:
        return None
    return Preview(_text(artifact, PREVIEW_BYTES), artifact.size > PREVIEW_BYTES)


def diff(old: Artifact, new: Artifact) -> list[tuple[str, str]] | None:
    """Lines with their tones, or None if the two are not text or differ too widely to compare."""
    if not (old.is_text and new.is_text) or max(old.size, new.size) > DIFF_BYTES:
        return None
    before, after = (_text(each, DIFF_BYTES).splitlines() for each in (old, new))
    if max(len(before), len(after)) > DIFF_LINES:
        return None
    lines = islice(difflib.unified_diff(before, after, lineterm=""), 2, None)
    return [(_MARKS.get(line[0], ""), line) for line in lines]


def _text(artifact: Artifact, limit: int) -> str:
    return bytes(artifact.content)[:limit].decode(errors="replace").replace("\0", "\ufffd")
