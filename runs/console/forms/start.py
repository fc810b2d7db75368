"""The start form: a workflow's input, with uploads for its paths, and the options of the run."""

import uuid
from pathlib import Path
from typing import Any

from django import forms
from django.utils.text import capfirst

from ledger.common.settings import conf
from runs.console.forms.fields import Schema, resolved
from runs.console.forms.schema import SchemaForm
from runs.system import uploads

_AUTO_LABELS = {
    "resume": "Resume after a crash",
    "retry": "Retry a step that failed in passing",
    "verify": "Look up a write whose outcome is unknown",
    "refresh": "Refresh a changed source, if the workflow allows it",
}
"""The engine never pauses or replays a run by itself, so the form does not offer those."""


class OptionsForm(forms.Form):
    goal = forms.CharField(
        required=False, max_length=1000, help_text="What it is for, for whoever must take it over."
    )
    auto = forms.MultipleChoiceField(
        label="What the engine may do unasked",
        choices=list(_AUTO_LABELS.items()),
        initial=list(_AUTO_LABELS),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Where one is not ticked, the run stops and asks an operator instead.",
    )


class StartForm(OptionsForm):
    once = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)
    """Part of the start key, so that a form which is sent twice starts one run."""


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class Upload(forms.FileField):
    """Cleans to a list of files."""

    def __init__(self, *, several: bool, about: str, **options: Any) -> None:
        self.several, self.limit = several, conf.upload_mb
        size = f"{'Files' if several else 'A file'} of up to {self.limit:g} MB."
        widget = _SeveralFiles if several else forms.FileInput
        super().__init__(widget=widget, help_text=f"{about} {size}".strip(), **options)

    def clean(self, data: Any, initial: Any = None) -> list[uploads.File]:
        given = (data or [None]) if self.several else [data]
        files = [file for each in given if (file := forms.FileField.clean(self, each))]
        if sum(file.size for file in files) > self.limit * 2**20:
            raise forms.ValidationError(f"This is over the limit of {self.limit:g} MB.")
        return files


class InputForm(SchemaForm):
    def __init__(self, schema: Schema, data: Any, files: Any) -> None:
        parts = schema["properties"]
        self.uploads = {name: field for name in parts if (field := upload_for(name, schema))}
        typed = {
            "properties": {name: part for name, part in parts.items() if name not in self.uploads},
            "required": [name for name in schema["required"] if name not in self.uploads],
        }
        super().__init__(schema | typed, data, prefix="input")
        self.files, self._needed = files, schema["required"]
        self.fields.update(self.uploads)
        self.order_fields(parts)

    def _values(self) -> dict[str, Any]:
        return {name: v for name, v in super()._values().items() if name not in self.uploads}

    def with_files(self, start_key: str) -> tuple[dict[str, Any], dict[Path, uploads.File]]:
        """The input of a valid form, and the files that its paths stand for."""
        given = self.json()
        files: dict[Path, uploads.File] = {}
        for name, field in self.uploads.items():
            found = {uploads.path_for(file, start_key): file for file in self.cleaned_data[name]}
            files |= found
            if found:
                given[name] = list(found) if field.several else next(iter(found))
            elif name in self._needed:
                given[name] = None
        return given, files


def upload_for(name: str, schema: Schema) -> Upload | None:
    part, nullable = resolved(schema["properties"][name], schema)
    several = part.get("type") == "array"
    one = resolved(part.get("items"), schema)[0] if several else part
    if one.get("format") not in ("path", "file-path"):
        return None
    return Upload(
        several=several,
        about=part.get("description", ""),
        label=capfirst(name.replace("_", " ")),
        required=name in schema["required"] and not nullable,
    )
