"""Conditions on one column: text inside it, whatever its case, or one of many ids."""

import json
import re
import string
from collections.abc import Collection
from typing import Any

from django.db import connection
from django.db.models import F, Lookup, Q, Value
from django.db.models.functions import Collate, StrIndex, Upper
from django.db.models.lookups import Contains, GreaterThan

_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


class _AnyOf(Lookup):
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, params = compiler.compile(self.lhs)
        return f"{column} IN ({', '.join(str(int(each)) for each in self.rhs)})", params


def any_of(column: str, ids: Collection[int]) -> Q:
    """`column__in`, whose checks of each value would take most of a search's time for thousands."""
    return Q(_AnyOf(F(column), frozenset(ids))) if ids else Q(pk__in=[])


def holds(column: str, text: str) -> Q:
    """In the form that the trigrams of `ledger.postgres_indexes` serve."""
    folded, needles = in_upper_case(column), _needles(_casings(text))
    found = (_sieve(column, each) & Q(Contains(folded, each)) for each in needles)
    return Q(*found, _connector=Q.OR)


def json_holds(column: str, text: str) -> Q:
    """Stored JSON escapes quotes and all that is not ASCII. The text may also be JSON itself."""
    return _any(column, {text, *(json.dumps(each)[1:-1] for each in _casings(text))})


def _casings(text: str) -> set[str]:
    # The databases fold ASCII alone, so other letters are tried as they are usually written.
    return {text} if text.isascii() else {text, text.lower(), text.upper(), text.title()}


def in_upper_case(column: str) -> Upper | F:
    """For LIKE, which on SQLite ignores the case of ASCII by itself."""
    # Folding case by the locale's rules makes PostgreSQL's scan several times slower.
    return Upper(Collate(column, "C")) if connection.vendor == "postgresql" else F(column)


def _needles(texts: set[str]) -> list[str]:
    return sorted({text.translate(_UPPER) for text in texts})


def _any(column: str, texts: set[str]) -> Q:
    folded, needles = in_upper_case(column), _needles(texts)
    return Q(*(_sieve(column, each) & _has(folded, each) for each in needles), _connector=Q.OR)


def _has(folded: Upper | F, needle: str) -> Q:
    if connection.vendor == "postgresql":  # where strpos is quicker than LIKE
        return Q(GreaterThan(StrIndex(folded, Value(needle)), 0))
    return Q(Contains(folded, needle))


def _sieve(column: str, needle: str) -> Q:
    """A part without letters needs no folding, and rules out most rows at less cost."""
    part = max(re.split("[A-Z]+", needle), key=len)
    return Q(**{f"{column}__contains": part}) if len(part) > 1 else Q()
