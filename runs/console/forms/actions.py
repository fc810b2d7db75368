"""What an action asks of a person: a reason, and the input or result that it needs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django import forms
from pydantic import PydanticUserError

from ledger.errors import Refused
from ledger.models import Budget, Effect
from ledger.paths import MAX_NAME
from runs.authoring.identity import find_effect
from runs.console.forms.changed_input import ChangedInputForm
from runs.console.forms.fields import Json, Schema
from runs.console.forms.schema import SchemaForm
from runs.models import Run
from runs.recovery.options import Option
from runs.recovery.service import MAX_REASON
from runs.registry import catalog, inputs
from runs.serialization.codec import codec_of
from runs.serialization.plain import canonical, readable

Data = Mapping[str, Any] | None
MAX_SHOWN = 20_000
_ON_EVIDENCE = "Say where you checked and what you saw. It is kept in the audit trail."


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=MAX_REASON, widget=forms.Textarea({"rows": 2}))

    def __init__(self, option: Option, data: Data, **options: Any) -> None:
        super().__init__(data, **options)
        field = self.fields["reason"]
        field.required = option.needs_reason
        field.help_text = _ON_EVIDENCE if option.write else "It is kept in the audit trail."


class SignalForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME)
    payload = Json(
        label="Data",
        required=False,
        widget=forms.Textarea({"rows": 4, "class": "mono"}),
        help_text="In JSON: text goes in double quotes.",
    )


def values_form(run: Run, option: Option, data: Data, files: Data = None) -> SchemaForm | None:
    if "input" in option.needs:
        return _input_form(run, option, data, files)
    if "result" in option.needs:
        label = "Answer" if option.name == "answer" else "Result"
        return SchemaForm(_result_schema(run, option), data, prefix="result", label=label)
    return None


def _result_schema(run: Run, option: Option) -> Schema:
    if option.name == "answer" and option.stopped:
        return dict(option.stopped.detail["schema"])
    if option.write:
        effects = Effect.objects.of(run).with_key(option.write.key)
        definition = find_effect(effects.get())
        if definition and (adapter := codec_of(definition.fn).adapter):
            with suppress(PydanticUserError):
                return adapter.json_schema()
    return {}


def _input_form(run: Run, option: Option, data: Data, files: Data) -> SchemaForm:
    now = readable(run.input)
    schema: Schema = {"properties": {name: {} for name in now}}
    rules: frozenset[str] = frozenset()
    # Without the workflow's code or a schema of its types, each input is still typed as JSON.
    with suppress(Refused, PydanticUserError):
        workflow = catalog.find(run.workflow)
        rules = workflow.rules
        schema = inputs.model_of(workflow).model_json_schema()
    parts = schema["properties"]
    if option.name == "change_rule":
        parts = {name: part for name, part in parts.items() if name in rules}
        for budget in Budget.objects.of(run).exclude(name__in=rules):
            spent = f"A budget, of which {budget.spent} is spent."
            parts[budget.name] = {"type": "string", "description": spent}
            now[budget.name] = budget.limit
    for name in [name for name in parts if len(canonical(now.get(name))) > MAX_SHOWN]:
        parts[name] = parts[name] | {"description": "Too long to show. Leave it blank to keep it."}
        del now[name]
    schema = schema | {"properties": parts, "required": []}
    return ChangedInputForm(schema, data, files, now)
