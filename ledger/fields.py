"""A JSON column kept as text: jsonb refuses NUL and lone surrogates, and reorders keys."""

import json
from typing import Any

from django.db import models

from ledger.common.text import scrub

_encode = json.JSONEncoder(separators=(",", ":")).encode


class JSONText(models.Field):
    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str:
        if value == {}:  # As most of a run's are.
            return "{}"
        return scrub(_encode(value))

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)
