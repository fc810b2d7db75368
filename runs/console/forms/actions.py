"""What an action asks of a person: a reason, and the input or result that it needs."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from django import forms
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from ledger.errors import Refused
from ledger.models import Budget, Effect
from ledger.paths import MAX_NAME
from runs.authoring.identity import find_effect
from runs.console.forms.changed_input import ChangedInputForm
from runs.console.forms.fields import Json, Schema
from runs.console.forms.schema import SchemaForm
from runs.console.forms.workflow_schema import Lenient, schema_of
from runs.models import Run
from runs.recovery.actions.change_rule import budget_limit
from runs.recovery.options import Option
from runs.recovery.service import MAX_REASON
from runs.registry import catalog, inputs
from runs.serialization.codec import codec_of
from runs.serialization.plain import canonical, plain, readable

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
        return _result_form(run, option, data)
    return None


def _result_form(run: Run, option: Option, data: Data) -> SchemaForm:
    if option.name == "answer" and option.stopped:
        schema = dict(option.stopped.detail["schema"])
        return SchemaForm(schema, data, prefix="result", label="Answer")
    schema, adapter = {}, _result_type(run, option)
    if adapter:
        with suppress(PydanticUserError):
            schema = adapter.json_schema(schema_generator=Lenient)
    form = SchemaForm(schema, data, prefix="result", label="Result")
    if adapter:
        form.check = partial(_check_result, adapter)
    return form


def _result_type(run: Run, option: Option) -> TypeAdapter[Any] | None:
    if not option.write:
        return None
    definition = find_effect(Effect.objects.of(run).with_key(option.write.key).get())
    return codec_of(definition.fn).adapter if definition else None


def _check_result(adapter: TypeAdapter[Any], result: Any) -> None:
    try:
        adapter.validate_json(json.dumps(plain(result)), by_name=True)
    except ValidationError as error:
        raise inputs.InputMismatch.of("The result does not fit", error) from None


def _input_form(run: Run, option: Option, data: Data, files: Data) -> SchemaForm:
    now = readable(run.input)
    schema: Schema = {"properties": {name: {} for name in now}}
    rules: frozenset[str] = frozenset()
    # Without the workflow's code or a schema of its types, each input is still typed as JSON.
    with suppress(Refused, PydanticUserError):
        workflow = catalog.find(run.workflow)
        rules = workflow.rules
        schema = schema_of(workflow)
    parts = schema["properties"]
    budgets: set[str] = set()
    if option.name == "change_rule":
        parts = {name: part for name, part in parts.items() if name in rules}
        for budget in Budget.objects.of(run).exclude(name__in=rules):
            spent = f"A budget, of which {budget.spent} is spent."
            parts[budget.name] = {"type": "string", "description": spent}
            now[budget.name] = budget.limit
            budgets.add(budget.name)
    for name in [name for name in parts if len(canonical(now.get(name))) > MAX_SHOWN]:
        parts[name] = parts[name] | {"description": "Too long to show. Leave it blank to keep it."}
        del now[name]
    schema = schema | {"properties": parts, "required": []}
    form = ChangedInputForm(schema, data, files, now)
    form.check = partial(_check_changes, run, budgets)
    return form


def _check_changes(run: Run, budgets: set[str], changes: dict[str, Any]) -> None:
    for name in budgets & changes.keys():
        budget_limit(name, changes)
    if given := {name: value for name, value in changes.items() if name not in budgets}:
        inputs.store(catalog.find(run.workflow), given, over=run.input)
