"""Several calls of one run that are answered by one write, as they have one `once` name.

Either the code makes them all, or a deploy or a recovery has put a later one in an earlier one's
place. Only a replay tells which, and an undo has to know.
"""

from ledger.models import Adoption, Effect
from runs.engine.passes import Pass


def has_moved_to(execution: Pass, row: Adoption) -> bool:
    """Whether the code makes none of the calls that had the write before this one."""
    made = Effect.objects.of(execution.run).with_key(row.key)
    shared = Adoption.objects.of(execution.run).current().with_key(row.key).filter(pk__lt=row.pk)
    earlier = execution.writer.unfenced(
        lambda: [path for rows in (made, shared) for path in rows.values_list("path", flat=True)]
    )
    return not any(_is_made(execution, path, row.key) for path in earlier if path != row.path)


def drop_unmade(execution: Pass, rows: list[Adoption]) -> list[Adoption]:
    """Set aside those whose calls the code no longer makes, and return the others."""
    kept = []
    for row in rows:
        if _is_made(execution, row.path, row.key):
            kept.append(row)
        else:
            _set_aside(execution, row)
    return kept


def _set_aside(execution: Pass, row: Adoption) -> None:
    execution.writer.locked(lambda _: Adoption.objects.with_ids([row.pk]).supersede())
    execution.journal.adoptions.pop(row.path, None)


def _is_made(execution: Pass, path: str, key: str) -> bool:
    journal = execution.journal
    if execution.met_no_change or not journal.writes.records:
        return True
    if (adoption := journal.adoptions.get(path)) and adoption.key != key:
        return False
    return path in journal.writes.calls or path in execution.surveys.own().journal.writes.calls
