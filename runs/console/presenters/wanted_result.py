"""What "Confirm that it happened" asks for: the value that the effect would have returned."""

import inspect
import json
import re
from dataclasses import dataclass
from typing import Annotated, get_args, get_origin

from ledger.common.text import clean
from ledger.models import Effect
from runs import descriptions
from runs.authoring.identity import find_effect
from runs.models import Run
from runs.serialization.plain import readable

_MODULES = re.compile(r"\b(?:[\w<>]+\.)+(?=\w)")
_IN_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "Decimal": "an amount",
    "bool": "yes or no",
}


@dataclass(frozen=True)
class Wanted:
    label: str
    kind: str
    """Its declared type. Empty if it has none, and "None" if it returns nothing."""
    example: str = ""
    example_of: str = ""


def of(run: Run, key: str) -> Wanted:
    """The type to ask for and, as an example, the result of another write of that effect."""
    effect = Effect.objects.of(run).with_key(key).get()
    kind = _kind(effect)
    made = Effect.objects.of(run).happened().filter(label=effect.label, result__isnull=False)
    if kind == "None" or (other := made.exclude(pk=effect.pk).order_by("seq").first()) is None:
        return Wanted(effect.label, kind)
    value = readable(other.result)
    typed = value if kind and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Wanted(effect.label, kind, clean(typed, 400), descriptions.of_write(other))


def _kind(effect: Effect) -> str:
    definition = find_effect(effect)
    declared = definition.signature.return_annotation if definition else inspect.Signature.empty
    if declared is inspect.Signature.empty:
        return ""
    declared = get_args(declared)[0] if get_origin(declared) is Annotated else declared
    spelt = declared if isinstance(declared, str) else inspect.formatannotation(declared)
    name = _MODULES.sub("", spelt)
    return "" if name == "Any" else _IN_WORDS.get(name, name)
