"""The workflows that a person may start, and a workflow's parameters as a JSON schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from approvals.models import Role
from runs.authoring.workflows import Workflow
from runs.console.forms.fields import Schema, is_amount
from runs.console.visitor import Visitor
from runs.registry import catalog, inputs


class Lenient(GenerateJsonSchema):
    """A type that JSON cannot describe becomes a free field, whose value is checked later."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def union_schema(self, schema: Any) -> Schema:
        """`float | str` would be written just as a `Decimal` is, and get a field for amounts."""
        made = super().union_schema(schema)
        return made | {"anyOf": made["anyOf"][::-1]} if is_amount(made) else made


def schema_of(workflow: Workflow[Any], without: str = "") -> Schema:
    schema = inputs.model_of(workflow).model_json_schema(schema_generator=Lenient)
    schema.setdefault("properties", {}).pop(without, None)
    return schema | {"required": [name for name in schema.get("required", ()) if name != without]}


def startable(visitor: Visitor) -> list[tuple[str, str]]:
    """Names and goals."""
    known = catalog.load()
    return [(name, known[name].goal) for name in sorted(known) if visitor.may(Role.OPERATOR, name)]


def chosen(visitor: Visitor, name: str) -> Workflow[Any]:
    # First, as the refusal of an unknown name lists the workflows that there are.
    visitor.require(Role.OPERATOR, name)
    return catalog.find(name)
