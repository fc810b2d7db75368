"""An append-only file of JSON lines: a service's own account of what it did."""

import json
import threading
from pathlib import Path
from typing import Any

Record = dict[str, Any]


class RecordFile:
    """Keeps every record, repeats included, so that a write made twice shows."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._file = path.open("ab", buffering=0)
        content = path.read_bytes()
        # A line that a crash cut short was never acknowledged.
        whole = content[: content.rfind(b"\n") + 1]
        self._file.truncate(len(whole))
        self._records: list[Record] = []
        self._by_key: dict[str, Record] = {}
        for line, text in enumerate(whole.splitlines(), start=1):
            try:
                self._remember(json.loads(text))
            except (ValueError, KeyError, TypeError):
                raise ValueError(f"Line {line} of {path} is not a record.") from None

    def append(self, key: str, fields: Record) -> Record:
        """Hand the record to the operating system, so it outlives this process, and number it."""
        with self._lock:
            record = {"id": len(self._records) + 1, "key": key, **fields}
            self._file.write(json.dumps(record).encode() + b"\n")
            self._remember(record)
        return record

    def find(self, key: str) -> Record | None:
        with self._lock:
            return self._by_key.get(key)

    def numbered(self, number: int) -> Record | None:
        with self._lock:
            return self._records[number - 1] if 0 < number <= len(self._records) else None

    def all(self) -> list[Record]:
        with self._lock:
            return list(self._records)

    def _remember(self, record: Record) -> None:
        self._by_key.setdefault(record["key"], record)
        self._records.append(record)
