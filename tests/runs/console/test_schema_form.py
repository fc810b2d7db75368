import json
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from runs.console.forms.schema import SchemaForm
from runs.console.forms.workflow_schema import schema_of
from runsconsole import workflow


class Size(Enum):
    SMALL = 1
    LARGE = 2


class Address(BaseModel):
    town: str


class Order(BaseModel):
    name: str
    amount: Decimal
    size: Size
    urgent: bool
    count: int = Field(1, ge=1)
    remark: str | None = "none"
    address: Address | None = None


SCHEMA = Order.model_json_schema()
TYPED = {"name": " Ann\r\n", "amount": "0.10", "size": "2", "urgent": "false"}
ORDER = {"name": "Ann", "amount": 0.1, "size": 1, "urgent": True}
DEFAULTS = [(int, 0), (Decimal, Decimal(5)), (list[int], [1]), (Size, Size.SMALL)]
DEFAULTS += [(date, date(2030, 1, 31)), (int | float, 2)]


def test_what_is_typed_comes_back_as_json_of_the_right_types():
    form = SchemaForm(SCHEMA, TYPED | {"address": '{"town": "Oslo"}'})

    assert form.is_valid(), form.errors
    assert form.json() == {
        "name": " Ann\n",
        "amount": "0.10",
        "size": 2,
        "urgent": False,
        "remark": None,
        "address": {"town": "Oslo"},
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *[("name", ""), ("name", "\0"), ("amount", "NaN"), ("size", "3"), ("urgent", "")],
        *[("count", "0"), ("count", "1.5"), ("address", "{"), ("address", '{"town": 5}')],
        ("address", "[" * 5000),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_error_stands_at_its_field(name, text):
    assert list(SchemaForm(SCHEMA, TYPED | {name: text}).errors) == [name]


def test_only_what_differs_counts_as_a_change():
    now = {"name": "Ann", "amount": "0.10", "size": 2, "urgent": True, "count": 1, "remark": None}
    typed = {"name": "Ann", "amount": "0.10", "size": "2", "count": "4"}
    form = SchemaForm(SCHEMA, typed, initial=now, only_changes=True)

    assert form.is_valid(), form.errors
    assert form.json() == {"urgent": False, "count": 4}


@pytest.mark.parametrize(
    ("schema", "text", "expected"),
    [({"type": "integer"}, "0", "0"), ({}, "null", "null"), ({}, "", None), ({}, "[1]", "[1]")],
)
def test_a_single_value_gets_a_single_field(schema, text, expected):
    form = SchemaForm(schema, {"value": text})

    assert (form.is_valid(), form.json_text()) == (True, expected)


def form_for(annotation, text, default=...):
    def flow(run, it=default):
        pass

    flow.__annotations__["it"] = annotation
    if default is ...:
        flow.__defaults__ = None
    schema = schema_of(workflow("under test")(flow))
    return SchemaForm(schema, {"it": text})


@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        *[(str | int | None, *pair) for pair in [("A-1", "A-1"), ("12", 12), ('"12"', "12")]],
        *[(str | int | None, *pair) for pair in [("007", "007"), ("1.5", "1.5"), ("", None)]],
        *[(float | str, "auto", "auto"), (float | str, "1.5", 1.5), (int | float, " 1.50", 1.5)],
        (list[Decimal], "[1.10, 2]", ["1.10", 2]),
        (dict[str, tuple[float, Decimal | None]], '{"a": [1.10, 1.10]}', {"a": [1.1, "1.10"]}),
        (list[Order], json.dumps([ORDER]).replace("0.1", "0.10"), [ORDER | {"amount": "0.10"}]),
        (datetime, "2030-01-31 09:30", "2030-01-31 09:30"),
    ],
)
def test_a_value_is_taken_as_it_was_typed(engine, annotation, text, expected):
    form = form_for(annotation, text)

    assert form.is_valid(), form.errors
    assert repr(form.json()) == repr({"it": expected})


@pytest.mark.parametrize(
    ("annotation", "text", "default", "error"),
    [
        *[(kind, "", default, "required") for kind, default in DEFAULTS],
        (datetime, "2030", ..., "Enter a date and time"),
        (datetime | None, "2030", None, "Enter a date and time"),
        (list[date], '["86400"]', ..., "0: Enter a date"),
        (time, "930", ..., "Enter a time"),
        (Annotated[int, Field(ge=1)] | None, "0", None, "less than the minimum of 1"),
        (int | bool, "many", ..., "not of type integer or boolean"),
    ],
)
def test_what_cannot_be_taken_as_typed_is_an_error(engine, annotation, text, default, error):
    assert error in form_for(annotation, text, default).errors["it"][0]


def test_clearing_a_value_is_not_taken_for_leaving_it_unchanged():
    form = SchemaForm(SCHEMA, {"count": ""}, initial={"count": 4}, only_changes=True)

    assert list(form.errors) == ["count"]
