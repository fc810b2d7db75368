"""Knows which fields of a Django row the code has changed, so that saving writes only those.

A row from the ledger may be days old. Django would write all its fields, and so undo whatever has
happened to it since. Django keeps no account of changes, so a few methods of the row's model are
wrapped, in the process that runs the workflow. Rows that are not from the ledger save as ever.
"""

import copy
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from runs.authoring.effects import in_workflow
from runs.authoring.place import here

_wrapping = threading.Lock()
in_pass: ContextVar[dict[str, list[weakref.ref[Any]]] | None] = ContextVar("rows", default=None)
"""The rows that this pass has got from the ledger, by `name_of`."""
saves: ContextVar[list[tuple[Any, set[str]]] | None] = ContextVar("saves", default=None)
"""The rows that the call under way has saved or refreshed, with the changed fields among those."""


@contextmanager
def for_a_pass() -> Iterator[None]:
    rows, outer_saves = in_pass.set({}), saves.set(None)
    try:
        yield
    finally:
        saves.reset(outer_saves)
        in_pass.reset(rows)


def name_of(row: Any) -> str:
    return f"{row._meta.label} {row.pk}"


def rows_named(name: str) -> list[Any]:
    found = (each() for each in (in_pass.get() or {}).get(name, ()))
    return [row for row in found if row is not None]


def values_of(row: Any) -> dict[str, Any]:
    """Its loaded fields, by attribute name. A file counts by its name."""
    from django.core.files import File

    own = vars(row)
    values = {f.attname: own[f.attname] for f in row._meta.concrete_fields if f.attname in own}
    return {name: each.name if isinstance(each, File) else each for name, each in values.items()}


def track(row: Any, already_changed: Iterable[str] = ()) -> None:
    """Count changes from here on."""
    if not hasattr(type(row), "_tracks_changes"):
        _wrap(type(row))
    row._state.unchanged = {}
    settle(row)
    row._state.assigned = frozenset(already_changed)
    if (known := in_pass.get()) is not None:
        known.setdefault(name_of(row), []).append(weakref.ref(row))


def changed(row: Any) -> set[str]:
    """The fields that were assigned, or changed in place, since it was loaded or saved."""
    if (before := getattr(row._state, "unchanged", None)) is None:
        return _unsaved(row)
    values = values_of(row)
    return _differing(values, before) | {name for name in row._state.assigned if name in values}


def note_loaded(instance: Any, **_: Any) -> None:
    """Receives `post_init`, since a step may change a row before it returns it."""
    if in_workflow.get():
        instance._state.loaded = _copied(values_of(instance))


def _unsaved(row: Any) -> set[str]:
    """Of a row that is not from the ledger. It may have been saved or refreshed since its load."""
    values = values_of(row)
    names = _differing(values, getattr(row._state, "loaded", {})) - {row._meta.pk.attname}
    if not names or row._state.adding:
        return set()
    stored = type(row)._base_manager.using(row._state.db).filter(pk=row.pk).values(*names)
    return _differing({name: values[name] for name in names}, next(iter(stored), {}))


def _differing(values: dict[str, Any], before: dict[str, Any]) -> set[str]:
    return {name for name, value in values.items() if name not in before or before[name] != value}


def _copied(values: dict[str, Any]) -> dict[str, Any]:
    return {n: copy.deepcopy(v) if isinstance(v, dict | list) else v for n, v in values.items()}


def edits(row: Any) -> dict[str, Any]:
    """What the workflow's own code assigned. Unlike a step's work, that recurs on every pass."""
    return getattr(row._state, "edits", {})


def settle(row: Any, names: Iterable[str] | None = None) -> None:
    """These fields agree with the database. Copies of a row share its state, so nothing mutates."""
    if not hasattr(row._state, "unchanged"):
        return
    values = values_of(row)
    if names is not None:
        named = set(names)
        settled = [f.attname for f in row._meta.concrete_fields if {f.name, f.attname} & named]
        values = {name: values[name] for name in settled if name in values}
    noting = saves.get() if row._state.unchanged else None
    if noting is not None and (written := changed(row) & values.keys()):
        noting.append((row, written))
    row._state.unchanged = row._state.unchanged | _copied(values)
    row._state.assigned = getattr(row._state, "assigned", frozenset()) - values.keys()


def take_back(saved: Iterable[tuple[Any, set[str]]]) -> None:
    """These saves were rolled back, so what the workflow had assigned is still to be saved."""
    for row, names in saved:
        row._state.assigned |= names & edits(row).keys()


def _assign(original: Any, row: Any, name: str, value: Any) -> None:
    original(row, name, value)
    state = row.__dict__.get("_state")
    if name in getattr(state, "unchanged", ()):
        state.assigned |= {name}
        if in_workflow.get() and not ((place := here.get()) and place.step):
            state.edits = edits(row) | {name: value}


@contextmanager
def _by_django(row: Any) -> Iterator[None]:
    """What Django assigns, such as an `auto_now` time, is no edit."""
    before = edits(row)
    try:
        yield
    finally:
        row._state.edits = before


def _clean_fields(original: Any, row: Any, *args: Any, **kwargs: Any) -> None:
    """It assigns every field, which changes only those that get another value."""
    assigned: frozenset[str] = getattr(row._state, "assigned", frozenset())
    try:
        with _by_django(row):
            original(row, *args, **kwargs)
    finally:
        row._state.assigned = assigned


def _refresh(
    original: Any, row: Any, using: Any = None, fields: Any = None, *args: Any, **kwargs: Any
) -> None:
    fields = fields if fields is None else list(fields)
    with _by_django(row):
        original(row, using, fields, *args, **kwargs)
    settle(row, fields)


def _save(original: Any, row: Any, *args: Any, **kwargs: Any) -> None:
    with _by_django(row):
        original(row, *args, **kwargs)
    settle(row, kwargs.get("update_fields"))


def _update(
    original: Any, row: Any, rows: Any, using: str, key: Any, values: Any, named: Any, *rest: Any
) -> Any:
    """Django calls this for each table, after `auto_now` and the `pre_save` signal have acted."""
    state = row._state
    if not hasattr(state, "recorded") or state.adding or _is_a_copy(row, using):
        return original(row, rows, using, key, values, named, *rest)
    names = changed(row)
    # For a row with deferred fields, Django itself names all the others.
    loaded = values_of(row).keys() - {row._meta.pk.attname}
    if named is None or (row.get_deferred_fields() and loaded <= set(named)):
        values = [each for each in values if each[0].attname in names]
    if updated := original(row, rows, using, key, values, named, *rest):
        return updated
    # Django would insert it again.
    raise row.DoesNotExist(f"{row._meta.label} {row.pk} was deleted after the run had read it.")


def _is_a_copy(row: Any, using: str) -> bool:
    """Whether it is saved under another key, or to another database, and so needs every field."""
    keys = [field.attname for field in row._meta.pk_fields]
    return using != row._state.db or any(vars(row)[k] != row._state.unchanged[k] for k in keys)


_WRAPPERS: dict[str, Callable[..., Any]] = {
    "__setattr__": _assign,
    "clean_fields": _clean_fields,
    "refresh_from_db": _refresh,
    "save_base": _save,
    "_do_update": _update,
}


def _wrap(model: Any) -> None:
    def around(original: Any, wrapper: Callable[..., Any]) -> Any:
        return wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))

    with _wrapping:
        if not hasattr(model, "_tracks_changes"):
            for name, wrapper in _WRAPPERS.items():
                setattr(model, name, around(getattr(model, name), wrapper))
            model._tracks_changes = True
