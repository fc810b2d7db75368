"""Finds words in the admin's lists, whatever their letters and however a column spells them."""

import json
import re
from collections.abc import Iterable

from django.db.models import Q
from django.utils.text import smart_split, unescape_string_literal


def matching(fields: Iterable[str], text: str) -> Q:
    """Each word, or phrase in quotes, is in one of the fields. `=field` must equal it."""
    found = Q()
    for word in smart_split(text):
        quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "\"'"
        wanted = unescape_string_literal(word) if quoted else word
        found &= Q(*(_holds(field, wanted) for field in fields), _connector=Q.OR)
    return found


def _holds(field: str, word: str) -> tuple[str, str]:
    if field.startswith("="):
        return f"{field[1:]}__iexact", word
    if json.dumps(word)[1:-1] == word:
        return f"{field}__icontains", word
    return f"{field}__regex", "".join(map(_any_spelling, word))


def _any_spelling(letter: str) -> str:
    """Stored JSON has \\u00e9 for é, and SQLite's LIKE knows the cases of ASCII alone."""
    cases = {letter, letter.lower(), letter.upper()}
    spellings = cases | {json.dumps(each)[1:-1] for each in cases}
    return f"(?:{'|'.join(map(re.escape, sorted(spellings)))})"
