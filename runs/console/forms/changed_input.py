"""The form that changes a run's input. An input that is a path also takes a new file."""

import json
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from runs.console.forms.fields import Schema
from runs.console.forms.schema import SchemaForm
from runs.console.forms.start import upload_for
from runs.system import uploads


class ChangedInputForm(SchemaForm):
    def __init__(self, schema: Schema, data: Any, files: Any, now: dict[str, Any]) -> None:
        super().__init__(schema, data, initial=now, prefix="input", only_changes=True)
        self.files, self.uploads, order = files or MultiValueDict(), {}, []
        for name in list(self.fields):
            order.append(name)
            if field := upload_for(name, schema):
                field.label = f"Or upload {'other files' if field.several else 'another file'}"
                field.label += f" for {self.fields[name].label}"
                self.uploads[name] = self.fields[_beside(name)] = field
                order.append(_beside(name))
        self.order_fields(order)

    def keep_uploads(self, key: str) -> None:
        """Store the files, and put their paths into the typed fields.

        A browser does not send a file twice, and the change is confirmed on a second page.
        One that no run comes to use is pruned.
        """
        self.data = data = self.data.copy()  # type: ignore[attr-defined]
        for name, field in self.uploads.items():
            try:
                files = field.clean(self[_beside(name)].data)
            except forms.ValidationError:
                continue  # The form's own validation shows it at the field.
            found = {uploads.path_for(file, key): file for file in files}
            with uploads.kept(found):
                paths = [str(path) for path in found]
            if paths:
                data[self.add_prefix(name)] = json.dumps(paths) if field.several else paths[0]

    def _values(self) -> dict[str, Any]:
        for name in self.uploads:
            self.cleaned_data.pop(_beside(name), None)
        return super()._values()


def _beside(name: str) -> str:
    return f"{name}-upload"
