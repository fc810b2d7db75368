"""A folder as it is at one moment, with a copy of each file so that it can be read later.

Copies are named by their digest, so making one again changes nothing: a probe may do it.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ledger import conf
from runsconsole import Hold
from runsconsole.demo.scenarios.git import GitError, git

MAX_FILES = 50_000
MAX_FILE_BYTES = 5 * 2**20
MAX_NAME = 500


@dataclass(frozen=True)
class Snapshot:
    revision: str
    files: dict[str, str]
    """The digest of each file, by its path within the folder."""
    left_out: dict[str, str]
    """Why each of the others is not read."""


def take_snapshot(folder: str) -> Snapshot:
    root, files, left_out = Path(folder), {}, {}
    for path in _listing(root):
        name = path.relative_to(root).as_posix()
        try:
            if reason := _why_not(path, name):
                left_out[name[-MAX_NAME:]] = reason
                continue
            content = path.read_bytes()
        except OSError as error:
            left_out[name[-MAX_NAME:]] = f"It cannot be read: {error.strerror}."
        else:
            files[name] = _keep_copy(content)
    return Snapshot(_revision(root, files), files, left_out)


def same_files(old: Snapshot, new: Snapshot) -> bool:
    """A commit that touches no document is no change."""
    return (old.files, old.left_out) == (new.files, new.left_out)


def changes_since(folder: str, then: Snapshot) -> dict[str, str]:
    """Each document that has been added, changed or removed."""
    old, new = then.files, take_snapshot(folder).files
    return {
        name: "added" if name not in old else "removed" if name not in new else "changed"
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    }


def read_copy(digest: str) -> bytes:
    path = _copies() / digest
    with suppress(FileNotFoundError):
        if _digest(content := path.read_bytes()) == digest:
            return content
        path.unlink()  # The next snapshot makes it anew, if the file is still the same.
    raise Hold(f"The recorded copy {path} is missing or damaged.")


def _listing(root: Path) -> list[Path]:
    found: list[Path] = []
    for path in _walk(root) if root.is_dir() else ():
        found.append(path)
        if len(found) > MAX_FILES:
            raise Hold(f"{root} holds more than the limit of {MAX_FILES:,} files.")
    return sorted(found)


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path == conf.home():
            continue
        if path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK):
            yield from _walk(path)
        else:
            yield path


def _why_not(path: Path, name: str) -> str:
    if len(name) > MAX_NAME:
        return f"Its path is over the limit of {MAX_NAME} characters."
    if path.is_symlink():
        return f"It is a symbolic link to {path.readlink()}, and links are not followed."
    if not path.is_file():
        return "It is a folder that cannot be opened." if path.is_dir() else "It is no plain file."
    if path.stat().st_size > MAX_FILE_BYTES:
        return f"It is over the limit of {MAX_FILE_BYTES >> 20} MB."
    return ""


def _revision(root: Path, files: dict[str, str]) -> str:
    contents = f"contents {_digest(ascii(files).encode())[:12]}"
    with suppress(GitError):
        commit = git(root, "rev-parse", "--short=12", "HEAD")
        if not git(root, "status", "--porcelain", "--ignored", "--", "."):
            return f"commit {commit}"
        return f"{contents}, on top of commit {commit}"
    return contents


def _keep_copy(content: bytes) -> str:
    path = _copies() / _digest(content)
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        Path(file.name).replace(path)
    return path.name


def _copies() -> Path:
    return conf.home() / "contract-copies"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
