"""The form field for one part of a JSON schema. Each field cleans to JSON data."""

import json
from contextlib import suppress
from typing import Any

from django import forms
from django.utils.text import capfirst

from ledger.errors import Invalid
from runs.registry.inputs import parse_json
from runs.serialization.plain import plain, shown

Schema = dict[str, Any]
BLANK: Any = object()
"""What a field cleans to when it was left empty, as None is a value in JSON."""
_HINTS = {"date-time": "2030-01-31T09:30:00Z", "time": "09:30", "duration": "PT1H30M"}
_SCALARS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


class Text(forms.CharField):
    def clean(self, value: Any) -> Any:
        # Browsers send every line break as CRLF.
        return super().clean(value).replace("\r\n", "\n") or BLANK


class Json(forms.CharField):
    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return parse_json(text, "This") if text else BLANK
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


class TypedJson(Json):
    """Where its schema asks for a `Decimal`, a number cleans to text, which keeps every digit."""

    def __init__(self, part: Schema, root: Schema, **options: Any) -> None:
        self.part, self.root = part, root
        super().__init__(**options)

    def clean(self, value: Any) -> Any:
        if (data := super().clean(value)) is BLANK:
            return BLANK
        as_typed = json.loads(str(value).strip(), parse_float=str)
        return _with_amounts(data, as_typed, self.part, self.root)


def _with_amounts(data: Any, as_typed: Any, raw: Any, root: Schema) -> Any:
    part = resolved(raw, root)[0]
    if not isinstance(data, list | dict):
        return as_typed if is_amount(part) else data
    if isinstance(data, dict):
        named, rest = part.get("properties", {}), part.get("additionalProperties")
        return {k: _with_amounts(v, as_typed[k], named.get(k, rest), root) for k, v in data.items()}
    first = dict(enumerate(part.get("prefixItems", ())))
    return [
        _with_amounts(each, as_typed[n], first.get(n, part.get("items")), root)
        for n, each in enumerate(data)
    ]


class Either(forms.CharField):
    """One line for a union of simple types, such as `str | int`."""

    def __init__(self, kinds: list[str], initial: Any, **options: Any) -> None:
        self.kinds = kinds
        hint = f"{capfirst(' or '.join(_SCALARS[kind] for kind in kinds))}."
        if "string" in kinds:
            hint += ' To give 12 as text, type "12".'
        options["help_text"] = f"{options.get('help_text', '')} {hint}".strip()
        if initial is not None and not (
            isinstance(initial, str) and self._read(initial) == initial
        ):
            initial = json.dumps(plain(initial), ensure_ascii=False)
        super().__init__(initial=initial, strip="string" not in kinds, **options)

    def clean(self, value: Any) -> Any:
        return self._read(text) if (text := super().clean(value)) else BLANK

    def _read(self, text: str) -> Any:
        """007 and 1.10 stay text if they may, since a number would not keep them as typed."""
        with suppress(Invalid):
            data = parse_json(text, "This")
            if isinstance(data, str) or "string" not in self.kinds:
                return data
            fits = {bool: {"boolean"}, int: {"integer", "number"}, float: {"number"}}
            if fits.get(type(data), set()) & set(self.kinds) and json.dumps(data) == text:
                return data
        return text


class Whole(forms.IntegerField):
    def clean(self, value: Any) -> Any:
        return BLANK if (number := super().clean(value)) is None else number


class Real(forms.FloatField):
    def clean(self, value: Any) -> Any:
        return BLANK if (number := super().clean(value)) is None else number


class Amount(forms.DecimalField):
    """Cleans to text, which keeps every digit."""

    def clean(self, value: Any) -> Any:
        return BLANK if (number := super().clean(value)) is None else str(number)


class OneOf(forms.ChoiceField):
    def __init__(self, values: list[Any], initial: Any, **options: Any) -> None:
        self.values = {_code(value): value for value in values}
        labels = [(code, _label(value)) for code, value in self.values.items()]
        initial = None if initial is None else _code(initial)
        super().__init__(choices=[("", "Choose…"), *labels], initial=initial, **options)

    def clean(self, value: Any) -> Any:
        return self.values[code] if (code := super().clean(value)) else BLANK


def _code(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def _label(value: Any) -> str:
    return ("Yes" if value else "No") if isinstance(value, bool) else shown(value, 200)


def resolved(part: Any, root: Schema) -> tuple[Schema, bool]:
    """A part with its reference followed and "or null" taken off, and whether it had that."""
    part = dict(part) if isinstance(part, dict) else {}
    kinds = part.get("anyOf", [])
    others = [kind for kind in kinds if kind != {"type": "null"}]
    if len(others) == 1 and isinstance(others[0], dict):
        part = others[0] | {name: value for name, value in part.items() if name != "anyOf"}
    elif kinds:
        part["anyOf"] = others
    if reference := part.pop("$ref", None):
        target = root.get("$defs", {}).get(reference.removeprefix("#/$defs/"), {})
        part = {name: value for name, value in target.items() if name != "title"} | part
    return part, len(others) < len(kinds)


def is_amount(part: Schema) -> bool:
    """Whether it is how pydantic writes a `Decimal`."""
    kinds = [each.get("type") for each in part.get("anyOf", ()) if isinstance(each, dict)]
    return kinds == ["number", "string"]


def field_for(part: Schema, root: Schema, initial: Any, **options: Any) -> forms.Field:
    kind = part.get("type")
    either = [str(resolved(each, root)[0].get("type")) for each in part.get("anyOf", ())]
    if "enum" in part or "const" in part:
        return OneOf(part.get("enum") or [part.get("const")], initial, **options)
    if kind == "boolean" and isinstance(initial, bool):
        options["required"] = False
        return forms.BooleanField(initial=initial, **options)
    if kind == "boolean":
        return OneOf([True, False], initial, **options)
    if kind in ("integer", "number"):
        return (Whole if kind == "integer" else Real)(initial=initial, **options)
    if is_amount(part):
        return Amount(initial=initial, widget=forms.TextInput({"inputmode": "decimal"}), **options)
    if either and set(either) <= _SCALARS.keys():
        return Either(list(dict.fromkeys(either)), initial, **options)
    if kind == "string":
        return Text(initial=initial, strip=False, widget=_text_widget(part, initial), **options)
    text = None if initial is None else json.dumps(plain(initial), indent=2, ensure_ascii=False)
    example = {"array": ', such as ["a", "b"]', "object": ', such as {"name": "value"}'}
    hint = f"In JSON{example.get(str(kind), ': text goes in double quotes')}."
    if names := part.get("properties"):
        hint = f"A JSON object with: {', '.join(names)}."
    options["help_text"] = f"{options.get('help_text', '')} {hint}".strip()
    widget = forms.Textarea({"rows": 4, "class": "mono", "spellcheck": "false"})
    return TypedJson(part, root, initial=text, widget=widget, **options)


def _text_widget(part: Schema, initial: Any) -> forms.Widget:
    form = str(part.get("format"))
    if form == "date":
        return forms.TextInput({"type": "date"})
    if form == "multiline" or part.get("maxLength", 0) > 200 or "\n" in str(initial):
        return forms.Textarea({"rows": 4})
    return forms.TextInput({"placeholder": _HINTS[form]} if form in _HINTS else None)
