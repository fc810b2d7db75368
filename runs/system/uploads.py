"""Files that people upload as a run's input.

They are kept in the database. A workflow gets a path, so each host makes a copy when it needs one.
"""

import hashlib
import math
import operator
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from django.core.files.uploadedfile import UploadedFile

from ledger import transactions
from ledger.common import clock
from ledger.common.encryption import Unopenable
from ledger.common.folders import make_private
from ledger.common.settings import conf
from ledger.errors import Refused
from runs.models import UploadPart
from runs.serialization import scalars
from runs.serialization.plain import readable

File: TypeAlias = "UploadedFile[bytes]"

FOLDER = re.compile(r"uploads[/\\]+([0-9a-f]{32})")
PART_BYTES = 2**20
MAX_NAME_BYTES = 120
_DEVICES = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)", re.IGNORECASE)


def safe_name(name: str) -> str:
    """No folder, no leading dot or dash, and the same ending: readers go by it."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    stem, dot, ending = re.sub(r"[^\w.-]+", "_", last).rstrip(".").rpartition(".")
    if not dot or len(ending) > 10:
        stem, dot, ending = stem + dot + ending, "", ""
    stem = stem.lstrip(".-").encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "upload"
    return f"{'_' if _DEVICES.match(stem) else ''}{stem}{dot}{ending}"


def path_for(file: File, start_key: str) -> Path:
    """The same for a form that is sent twice, so that its input is the same too."""
    name = safe_name(file.name or "")
    digest = hashlib.sha256(f"{start_key}\0{name}\0".encode())
    for chunk in file.chunks():
        digest.update(chunk)
    return conf.home / "uploads" / digest.hexdigest()[:32] / name


@contextmanager
def kept(files: dict[Path, File]) -> Iterator[None]:
    """The files are stored before their run exists, and go again if it is refused."""
    parts = UploadPart.objects
    new = [path for path in files if not parts.filter(folder=path.parent.name).exists()]
    try:
        for path, file in files.items():
            if not path.exists():  # The input's validators may open it.
                _copy_home(file.chunks(), path)
        for path in new:
            _store(files[path], path)
        yield
    except Refused:
        for path in new:
            shutil.rmtree(path.parent, ignore_errors=True)
            parts.filter(folder=path.parent.name).delete()
        raise


def _store(file: File, path: Path) -> None:
    about = {"folder": path.parent.name, "path": str(path), "created_at": clock.now()}
    file.seek(0)
    with transactions.atomic():
        for number in range(max(1, math.ceil((file.size or 0) / PART_BYTES))):
            part = UploadPart(number=number, content=file.read(PART_BYTES), **about)
            UploadPart.objects.bulk_create([part], ignore_conflicts=True)


def fetch(stored_input: str, read: Callable[[Callable[[], Any]], Any] = operator.call) -> None:
    """Copy an input's uploads to this host. `read` calls the database.

    A copy goes to the very path that the input has, where it can, so that the path is the same on
    every worker even as text.
    """
    if not (folders := _folders_in(stored_input)):
        return
    first = UploadPart.objects.filter(folder__in=folders, number=0).values_list("folder", "path")
    for folder, path in read(lambda: [(name, Path(text)) for name, text in first.all()]):
        if os.path.exists(path):  # noqa: PTH110 - it never raises
            continue
        own = conf.home / "uploads" / folder / path.name
        try:
            if not path.is_absolute():  # It is another system's path.
                raise FileNotFoundError(path)
            _write(_contents(folder, read), path)
        except OSError:
            if not own.exists():
                _copy_home(_contents(folder, read), own)
            scalars.relocate(path, own)


def _folders_in(stored_input: str) -> list[str]:
    if '"sealed"' in stored_input:
        with suppress(Unopenable):  # Reading the input reports that.
            stored_input = str(readable(stored_input, reveal=True))
    return FOLDER.findall(stored_input) if "uploads" in stored_input else []


def _contents(folder: str, read: Callable[[Callable[[], Any]], Any]) -> Iterator[bytes]:
    parts = UploadPart.objects.filter(folder=folder).values_list("content", flat=True)
    for number in range(read(parts.count)):
        yield bytes(read(partial(parts.get, number=number)))


def _copy_home(chunks: Iterable[bytes], path: Path) -> None:
    try:
        make_private(conf.home)
        make_private(conf.home / "uploads")
        _write(chunks, path)
    except OSError as error:
        raise Refused(f"{path.name} cannot be kept in the data folder: {error.strerror}.") from None


def _write(chunks: Iterable[bytes], path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        with (draft := Path(scratch, "draft")).open("wb") as copy:
            copy.writelines(chunks)
            copy.flush()
            os.fsync(copy.fileno())
        draft.replace(path)
