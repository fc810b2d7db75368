"""Words as people type them: without accents and apostrophes, so `muller` for Müller."""

import codecs
import re
import unicodedata
from collections import defaultdict
from typing import Any

from django.db.models import F, Lookup, Q

from ledger.postgres_indexes import ACCENTED, UNUSUAL

_SILENT = "'`\u00b4\u2018\u2019\u02bc" + "".join(map(chr, range(0x300, 0x370)))
_ANY_SILENT = "['`\u00b4\u2018\u2019\u02bc\u0300-\u036f]*"
# Unicode does not take these apart.
_STROKED = dict(zip("øłđðħ\u0131", "olddhi", strict=True))
_LIGATURES = {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th"}


def _base(letter: str) -> str:
    first = unicodedata.normalize("NFD", letter)[0].lower()
    return _STROKED.get(first) or _LIGATURES.get(first) or first


_LATIN = map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00)))
_BASES = {letter: base for letter in _LATIN if (base := _base(letter)).isascii()}
_PLAIN = str.maketrans(_BASES | dict.fromkeys(_SILENT, ""))
_IS_ACCENTED = re.compile(ACCENTED)
_FORMS: defaultdict[str, str] = defaultdict(str)
for _letter, _plain in _BASES.items():
    _FORMS[_plain[0]] += _letter


def plain(text: str) -> str:
    return text.translate(_PLAIN) if _IS_ACCENTED.search(text) else text


def any_spelling(word: str) -> str:
    """A regular expression for all that `plain` turns into this word, which is in lower case."""
    pattern = ""
    for before, letter in zip(f" {word}", word, strict=False):
        capital = letter.upper() if len(letter.upper()) == 1 else ""
        optional = "?" if before + letter in _LIGATURES.values() else ""  # One letter is both.
        pattern += f"[{letter}{capital}{_FORMS.get(letter, '')}]{optional}{_ANY_SILENT}"
    return pattern


class _Accented(Lookup):
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, _ = compiler.compile(self.lhs)
        return f"({column} ~ %s AND {column} ~ %s)", [UNUSUAL, ACCENTED]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        """Its REGEXP would call Python for each key. The first tests rule most out at less cost."""
        column, _ = compiler.compile(self.lhs)
        not_ascii = f"length({column}) < length(CAST({column} AS BLOB))"
        sieve = f"{not_ascii} OR instr({column}, '''') OR instr({column}, '`')"
        glob = f"*{codecs.decode(ACCENTED, 'unicode_escape')}*"
        return f"(({sieve}) AND {column} GLOB %s)", [glob]


def is_accented(column: str) -> Q:
    """The keys that `plain` may change, in the form that `ledger.postgres_indexes` serves."""
    return Q(_Accented(F(column), True))
