"""A Django form made from a JSON schema, which gives JSON data back.

An object gets a field for each property, and anything else a single field. Whatever is nested or
unusual is typed as JSON.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import jsonschema
from django import forms
from django.utils.text import capfirst

from ledger.errors import Refused
from runs.console.forms import formats
from runs.console.forms.fields import BLANK, Either, Schema, Text, field_for, resolved
from runs.registry.inputs import InputMismatch
from runs.serialization.plain import plain, shown

WHOLE = "value"
MAX_ERRORS = 20


class SchemaForm(forms.Form):
    check: Callable[[Any], object] | None = None
    """Checks what no schema can say, such as a validator. It raises `InputMismatch`."""

    def __init__(
        self,
        schema: Schema,
        data: Mapping[str, Any] | None = None,
        *,
        initial: Any = None,
        prefix: str | None = None,
        label: str = "Value",
        only_changes: bool = False,
    ) -> None:
        """With `only_changes`, nothing is required and `json()` has what differs from `initial`."""
        super().__init__(data, prefix=prefix)
        self.schema, self.only_changes = schema, only_changes
        top, nullable = resolved(schema, schema)
        self.is_object = "properties" in top and not nullable
        self._shown: dict[str, Any] = {}
        self._blank_means: dict[str, Any] = {}
        if self.is_object:
            for name, part in top["properties"].items():
                needed = name in top.get("required", ())
                title = capfirst(name.replace("_", " "))
                self._add(name, part, (initial or {}).get(name, BLANK), title, needed)
        elif top.get("type") != "null":
            self._add(WHOLE, schema, BLANK if initial is None else initial, label, bool(top))

    def _add(self, name: str, raw: Any, initial: Any, label: str, needed: bool) -> None:
        part, nullable = resolved(raw, self.schema)
        if initial is BLANK:
            initial = None if self.only_changes else part.get("default")
        title = part.get("title", label)
        self._shown[name] = initial
        self.fields[name] = field = field_for(
            part,
            self.schema,
            initial,
            label=label if title.lower() == label.lower() else title,
            help_text=part.get("description", ""),
            required=needed and not nullable and not self.only_changes,
        )
        # Emptying a field that showed a value must not bring that value back unseen.
        takes_text = isinstance(field, Text) or (
            isinstance(field, Either) and "string" in field.kinds
        )
        if nullable and (needed or initial is not None):
            self._blank_means[name] = "" if takes_text and initial == "" else None
        elif initial is None or initial == "" or isinstance(field, forms.BooleanField):
            return
        elif takes_text and part.get("format") in (None, "multiline"):
            self._blank_means[name] = ""
        elif not self.is_bound or self.add_prefix(name) in self.data:
            field.required = True

    def _values(self) -> dict[str, Any]:
        values = {
            name: self._blank_means.get(name, BLANK) if value is BLANK else value
            for name, value in self.cleaned_data.items()
        }
        return {
            name: value
            for name, value in values.items()
            if value is not BLANK and not (self.only_changes and self._is_unchanged(name, value))
        }

    def _is_unchanged(self, name: str, value: Any) -> bool:
        before = self._shown[name]
        return bool(value == (before.replace("\r\n", "\n") if isinstance(before, str) else before))

    def json(self) -> Any:
        """The data of a valid form. Optional fields that were left blank are left out."""
        return self._values() if self.is_object else self._values().get(WHOLE)

    def json_text(self) -> str | None:
        """`json()` as text, or None if the form's one field was left blank."""
        if self.fields and not self.is_object and not self._values():
            return None
        return json.dumps(plain(self.json()))

    def clean(self) -> None:
        if self.errors or not self._values():
            return
        validator = jsonschema.Draft202012Validator(self.schema, format_checker=formats.CHECKER)
        # Pydantic knows patterns that Python does not. It checks those when the data is used.
        with suppress(re.error):
            for error in list(_causes(validator.iter_errors(self.json()))):
                if error.absolute_path or not self.only_changes:
                    self._add_at(error.absolute_path, str(error.cause or error.message))
        if self.check and not self.errors:
            try:
                self.check(self.json())
            except Refused as refusal:
                self.show_at_fields(refusal)  # Any other comes again when the data is used.

    def show_at_fields(self, refusal: Refused) -> bool:
        """Put what a workflow's annotations refused at its fields. False if it has no field."""
        found = refusal.found if isinstance(refusal, InputMismatch) else []
        names = {place[0] if place else None for place, _ in found}
        if not found or (self.is_object and not names <= self.fields.keys()):
            return False
        for place, message in found[:MAX_ERRORS]:
            self._add_at(place, message.removeprefix("Value error, "))
        return True

    def _add_at(self, place: Iterable[int | str], message: str) -> None:
        path = [str(key) for key in place]
        name = (path.pop(0) if path else None) if self.is_object else WHOLE
        where = f"{'.'.join(path)}: " if path else ""
        text = shown(f"{where}{message.removesuffix('.')}.", 300)
        self.add_error(name if name in self.fields else None, text)


def _causes(errors: Iterable[jsonschema.ValidationError]) -> Iterator[jsonschema.ValidationError]:
    """For a union, the errors of the first member that has the value's type, if one has."""
    for error in errors:
        members: dict[Any, list[jsonschema.ValidationError]] = {}
        for each in error.context or ():
            members.setdefault(each.relative_schema_path[0], []).append(each)
        fitting = (
            found
            for found in members.values()
            if not any(each.validator == "type" and not each.relative_path for each in found)
        )
        if first := next(fitting, None):
            yield from _causes(first)
            continue
        if members:
            types = (each for each in error.context or () if each.validator == "type")
            kinds = dict.fromkeys(str(each.validator_value) for each in types)
            error.message = f"{error.instance!r} is not of type {' or '.join(kinds)}"
        yield error
