"""Deletes the uploads and the records of workers that nothing needs any more."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from approvals.models import Approval
from ledger.common.chunks import chunks
from ledger.common.encryption import Unopenable
from ledger.common.settings import conf
from ledger.models import Effect
from runs.models import Run, Schedule, UploadPart, Worker
from runs.serialization.plain import readable
from runs.system import uploads

log = logging.getLogger(__name__)


def prune_uploads(cutoff: datetime, gone: set[UUID], *, dry_run: bool) -> int:
    """Both those in the database and this host's copies."""
    home, parts = conf.home / "uploads", UploadPart.objects
    old = set(parts.filter(number=0, created_at__lt=cutoff).values_list("folder", flat=True))
    for folder in home.glob("[0-9a-f]" * 32):
        with suppress(FileNotFoundError):  # another worker was quicker
            if folder.stat().st_mtime < cutoff.timestamp():
                old.add(folder.name)
    try:
        named = (
            {name for text in _inputs(gone) for name in uploads.FOLDER.findall(text)}
            if old
            else set()
        )
    except Unopenable as error:
        log.warning("No upload is deleted, as an input that might name one is closed: %s.", error)
        return 0
    unused = old - named
    for name in () if dry_run else unused:
        shutil.rmtree(home / name, ignore_errors=True)
        parts.filter(folder=name, created_at__lt=cutoff).delete()
    return len(unused)


def _inputs(gone: set[UUID]) -> Iterator[str]:
    runs = Run.objects.filter(Q(input__contains="uploads") | Q(input__contains='"sealed"'))
    for run_id, stored in runs.values_list("pk", "input").iterator(200):
        if run_id not in gone:
            yield str(readable(stored, reveal=True))
    yield from Schedule.objects.values_list("input", flat=True)
    asked = Approval.objects.live().of_kind(Approval.Kind.ACTION)
    for details in asked.values_list("details", flat=True):
        yield str(readable(details.get("input"), reveal=True))


def prune_workers(cutoff: datetime, *, dry_run: bool) -> int:
    """A worker's row proves its death, which a write in doubt or a leased run may yet need."""
    old = Worker.objects.filter(Q(dead_at=None) | Q(dead_at__lt=cutoff), seen_at__lt=cutoff)
    names = set(old.values_list("name", flat=True))
    if names:
        doubts = Effect.objects.open().values_list("attempts", flat=True)
        names -= {attempt["worker"] for attempts in doubts.iterator() for attempt in attempts}
        names -= set(Run.objects.filter(ended_at=None).values_list("worker", flat=True))
    for some in () if dry_run else chunks(list(names)):
        old.filter(name__in=some).delete()
    return len(names)
