"""Django rows. One is stored by its key, with its fields and what was fetched with it encrypted."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from ledger.common import encryption
from runs.serialization import row_changes
from runs.serialization.errors import UnknownType


def label_of(value: Any) -> str:
    """The label of a row's model, if the value is a row that has a key."""
    label = getattr(getattr(type(value), "_meta", None), "label", "")
    return label if isinstance(label, str) and getattr(value, "pk", None) is not None else ""


def node_of(row: Any, node: Callable[[Any], Any], within: Collection[int]) -> dict[str, Any]:
    """`within` has the ids of the rows that are being written, which relations may lead back to."""
    state, prefetched = row._state, getattr(row, "_prefetched_objects_cache", {})
    related = {
        name: each
        for name, each in state.fields_cache.items()
        if each is None or (label_of(each) and id(each) not in within)
    }
    lists = {name: list(found) for name, found in prefetched.items()}
    more = {
        "database": state.db,
        "adding": state.adding,
        "changed": sorted(row_changes.changed(row)),
        "related": node(related),
        "prefetched": node(
            {n: found for n, found in lists.items() if all(id(r) not in within for r in found)}
        ),
        "attributes": _attributes(row, node),
    }
    sealed = {"fields": _seal(fields_of(row, node)), "more": _seal(more)}
    return {"$": "row", "c": label_of(row), "v": node(row.pk)} | sealed


def fields_of(row: Any, node: Callable[[Any], Any]) -> dict[str, Any]:
    """Those that it has loaded. One that holds an expression is known to the database alone."""
    nodes, values = {}, row_changes.values_of(row)
    for field in row._meta.concrete_fields:
        name = field.attname
        if name in values and not hasattr(values[name], "resolve_expression"):
            try:
                nodes[name] = [node(values[name])]
            except UnknownType:
                nodes[name] = [node(_as_text(row, field, values[name])), "text"]
    return nodes


def _as_text(row: Any, field: Any, value: Any) -> Any:
    """As Django's own serializers write a field of a type that they do not know."""
    text = field.value_to_string(row)
    if type(field.to_python(text)) is not type(value):
        raise UnknownType.of(row, f"its {field.name} is a {type(value).__name__}")
    return text


def _attributes(row: Any, node: Callable[[Any], Any]) -> dict[str, Any]:
    """Annotations and the like. What cannot be stored is a helper, which `__init__` makes anew."""
    fields, nodes = {field.attname for field in row._meta.concrete_fields}, {}
    for name, each in vars(row).items():
        if name not in fields and not name.startswith("_") and each is not row:
            with suppress(UnknownType):
                nodes[name] = node(each)
    return nodes


def _seal(nodes: dict[str, Any]) -> str:
    return encryption.seal(json.dumps(nodes, separators=(",", ":")))


def row_of(node: dict[str, Any], read: Callable[[str], Any]) -> Any:
    from django.apps import apps

    model = apps.get_model(node["c"])
    if "fields" not in node:  # Format 1 kept the key alone.
        return model._base_manager.get(pk=node["v"])
    text = encryption.unseal(node["fields"])
    stored, more = read(text), read(encryption.unseal(node["more"]))
    values = {}
    for field in model._meta.concrete_fields:
        if field.attname in stored:
            value, *as_text = stored[field.attname]
            values[field.attname] = field.to_python(value) if as_text else value
    row = model.from_db(more["database"], list(values), list(values.values()))
    row._state.adding = more["adding"]
    row._state.fields_cache.update(more["related"])
    vars(row).update(more["attributes"])
    _set_prefetched(row, more["prefetched"])
    row_changes.track(row, more["changed"])
    row._state.recorded = text
    return row


def _set_prefetched(row: Any, lists: dict[str, list[Any]]) -> None:
    caches = {}
    for relation in row._meta.get_fields() if lists else ():
        if relation.one_to_many or relation.many_to_many:
            accessor = getattr(relation, "get_accessor_name", lambda r=relation: r.name)()
            if name := next((n for n in (accessor, relation.name) if n in lists), None):
                caches[name] = found = getattr(row, accessor).get_queryset()
                found._result_cache, found._prefetch_done = lists[name], True
    if caches:
        row._prefetched_objects_cache = caches


def recorded(row: Any) -> str | None:
    """The fields with which it came out of the ledger, if it did, as text."""
    return getattr(row._state, "recorded", None)
