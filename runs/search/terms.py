"""What a search means. Case, punctuation and a number's leading zeros make no difference.

Text is cut into words and numbers, so `inv4711` and `INV-004711` are both "inv 4711". A term
matches where its parts stand whole, and is *near* where it is only a piece of longer ones,
or differs in accents and apostrophes.
"""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import F, Lookup, Q
from django.db.models.lookups import Contains, Regex

from ledger import prepared
from ledger.postgres_indexes import SHORT_NUMBER, UNUSUAL
from runs.search import spelling
from runs.search.matching import in_upper_case

MIN_NEAR = 3
# Spelled out, since what the databases take for a letter depends on their locale.
_LETTERS = (
    "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\u3040-\ud7ff\uf900-\ufdff\uff21-\U0010ffff"
)
_PARTS = re.compile(f"0*([0-9]+)|([{_LETTERS}]+)")
_BETWEEN = f"[^0-9{_LETTERS}]"
_ASCII_BETWEEN = r"\x01-/:-@\[-`{-\x7f"
_LIKE_A_KEY = re.compile(r"[0-9]|\w[@:/_.]\w")
# A comma parts the keys of a list, but not the digits of an amount.
_SEPARATOR = re.compile(r"\s+|;|,(?![0-9]{1,3}\b)")
_AROUND = "?!.,;:#\"'()“”"


def parts_of(text: str) -> list[str]:
    return [number or word for number, word in _PARTS.findall(text.replace("İ", "i").lower())]


def folded(text: str) -> str:
    return f" {' '.join(parts_of(text))} "


@dataclass(frozen=True)
class Term:
    typed: str

    @cached_property
    def parts(self) -> list[str]:
        return parts_of(self.typed)

    @cached_property
    def whole(self) -> str:
        """What folded text holds where this matches."""
        return folded(self.typed)

    @property
    def piece(self) -> str:
        """What it holds where this matches or is near. A very short term is near to nothing."""
        bare = self.whole.strip()
        return bare if len(bare) >= MIN_NEAR or not bare.isascii() else self.whole

    @property
    def pieces(self) -> list[str]:
        """As `piece`, in its own spelling and the plain one. Text has to hold one of them."""
        return list(dict.fromkeys([self.piece, self._plain.piece]))

    @cached_property
    def _plain(self) -> "Term":
        plain = Term(spelling.plain(self.typed))
        return plain if plain.parts else self

    @property
    def _numbers(self) -> list[str]:
        return [part for part in self.parts if _is_number(part)]

    @cached_property
    def pattern(self) -> str:
        """What `matches` asks of a key."""
        return _pattern(self.parts, _in_any_case, whole=True)

    def matches(self, column: str, *, indexed: bool = True) -> Q:
        """For a column of keys, which are not folded."""
        found = Q(**{f"{column}__regex": self.pattern})
        if _on_sqlite():
            return self._sieve(column) & self._whole_numbers(column) & found
        if not indexed:
            return found
        if any(len(number) < MIN_NEAR for number in self._numbers):
            found &= Q(**{f"{column}__regex": SHORT_NUMBER})
        return self._sieve(column) & found

    def resembles(self, column: str, *, indexed: bool = True) -> Q:
        """It matches or is near, which for a key includes the same number under another prefix."""
        found, plain = self._as_spelled(column, indexed=indexed), self._plain
        if self._has_one_number or self.parts == self._numbers:
            return found  # Its words, however they are spelled, rule out no key.
        if plain.parts != self.parts:
            found |= plain._as_spelled(column, indexed=indexed)
        pattern = _pattern(plain.parts, spelling.any_spelling, whole=plain.piece == plain.whole)
        return found | (spelling.is_accented(column) & Q(**{f"{column}__regex": pattern}))

    @property
    def _has_one_number(self) -> bool:
        return len(self._numbers) == 1 and len(self._numbers[0]) >= MIN_NEAR

    def _as_spelled(self, column: str, *, indexed: bool) -> Q:
        patterns = [_pattern(self.parts, _in_any_case, whole=self.piece == self.whole)]
        numbers, alone, indexed = self._numbers, self._has_one_number, indexed or _on_sqlite()
        if alone and self.parts == numbers and indexed:
            return self._sieve(column)  # It asks for just this, at less cost than a pattern.
        if alone and self.parts != numbers:
            patterns.append(_pattern(numbers, _in_any_case, whole=True))
        found = Q(**{f"{column}__regex": "|".join(patterns)})
        return self._sieve(column) & found if indexed else found

    def _sieve(self, column: str) -> Q:
        """What each such key must hold, in the form that `ledger.postgres_indexes` serves."""
        numbers, words = self._numbers, re.findall("[a-z]+", self.whole)
        best = max(
            numbers,
            key=lambda each: (len(each) >= MIN_NEAR, not _is_year(each), len(each)),
            default="",
        )
        if len(best) < MIN_NEAR and numbers and self.piece == self.whole:
            if _on_sqlite():
                return Q(**{f"{column}__contains": best}) & self._whole_numbers(column)
            return Q(**{f"{column}__regex": SHORT_NUMBER, f"{column}__contains": best})
        if len(letter := self.whole.strip()) == 1:  # No trigram serves it.
            return _with_letter(column, letter)
        if self._has_short_part and not _on_sqlite():
            return self._with_its_edges(column) | Q(**{f"{column}__regex": UNUSUAL})
        # A prefix or a year is in so many keys that it only slows the index. In a term of many
        # parts, such as a UUID, no one number is rare enough.
        is_enough = len(best) >= MIN_NEAR and len(numbers) <= 3
        needles = [best] if is_enough else dict.fromkeys([*numbers, *words])
        found = Q(*(Contains(in_upper_case(column), needle.upper()) for needle in needles))
        return found if is_enough else found & self._foreign_word(column)

    @property
    def _has_short_part(self) -> bool:
        """Whether what tells its keys from others has no trigram, as in `DE` and `INV-47`."""
        no_years = [number for number in self._numbers if not _is_year(number)]
        telling = no_years or self._numbers or self.parts
        is_simple = self.whole.isascii() and len(self.parts) <= 3
        return is_simple and all(len(part) < MIN_NEAR for part in telling)

    def _with_its_edges(self, column: str) -> Q:
        """PostgreSQL makes trigrams of a part and its neighbours, if it is told what those may be.

        It can be told of ASCII alone, so this may miss the keys that hold an `UNUSUAL` character.
        """
        parts = (f"0*{part}" if _is_number(part) else part.upper() for part in self.parts)
        pattern, edge = f"[{_ASCII_BETWEEN}]*".join(parts), f"[0-9{_ASCII_BETWEEN}]"
        if self.piece == self.whole:
            pattern = f"(^|{edge}){pattern}($|{edge})"
        return Q(Regex(in_upper_case(column), pattern))

    def _foreign_word(self, column: str) -> Q:
        """The databases fold ASCII alone, so other letters are tried in each case."""
        word = max((part for part in self.parts if not part.isascii()), key=len, default="")
        if not word:
            return Q()
        letter = next(letter for letter in reversed(word) if not letter.isascii())
        found = _with_letter(column, letter)
        # The trigrams serve this where the database's locale knows these for letters.
        return (
            found if _on_sqlite() else found & Q(Regex(in_upper_case(column), _in_any_case(word)))
        )

    def _whole_numbers(self, column: str) -> Q:
        return Q(*(_HasNumber(F(column), number) for number in self._numbers[:3]))


class _HasNumber(Lookup):
    """For SQLite: no digit stands next to it, but for a zero in front."""

    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, params = compiler.compile(self.lhs)
        return f"(' ' || {column} || ' ') GLOB %s", [*params, f"*[^1-9]{self.rhs}[^0-9]*"]


def _with_letter(column: str, letter: str) -> Q:
    return Q(*(Contains(F(column), form) for form in _forms(letter)), _connector=Q.OR)


def _on_sqlite() -> bool:
    """Its REGEXP calls Python for each key, so a sieve pays there though no index serves it."""
    return bool(prepared.database().vendor == "sqlite")


def _is_number(part: str) -> bool:
    """The digits of other scripts count as letters."""
    return part[0] in string.digits


def _is_year(number: str) -> bool:
    return len(number) == 4 and number.startswith("20")


def _pattern(parts: list[str], spell: Callable[[str], str], *, whole: bool) -> str:
    """A regular expression that PostgreSQL and Python read alike."""
    pattern, before = "", ""
    for part in parts:
        if before:
            pattern += _BETWEEN + ("+" if _is_number(part) and _is_number(before) else "*")
        pattern += f"0*{part}" if _is_number(part) else spell(part)
        before = part
    first, last = ("0-9" if _is_number(part) else _LETTERS for part in (parts[0], parts[-1]))
    return f"(^|[^{first}]){pattern}($|[^{last}])" if whole else pattern


def _in_any_case(word: str) -> str:
    return "".join(map(_cases, word))


def _cases(letter: str) -> str:
    return f"[{''.join(_forms(letter))}]"


def _forms(letter: str) -> list[str]:
    forms = {letter, letter.upper(), letter.title(), *({"i": "İ", "ß": "ẞ"}.get(letter, ""))}
    return sorted(form for form in forms if len(form) == 1)


@dataclass(frozen=True)
class Query:
    text: str

    @property
    def _words(self) -> list[str]:
        words = (word.strip(_AROUND) for word in _SEPARATOR.split(self.text))
        return [word for word in dict.fromkeys(words) if parts_of(word)]

    @property
    def _keys(self) -> list[str]:
        """In "was invoice 4711 posted?", only the number says which."""
        return [word for word in self._words if _LIKE_A_KEY.search(word)]

    @property
    def for_runs(self) -> list[Term]:
        """A run's text must hold them all."""
        return [Term(word) for word in self._keys or self._words]

    @property
    def for_keys(self) -> list[Term]:
        """A key must hold one of them. In "was Müller paid?", any word may be the key."""
        others = self._words if self.text.rstrip().endswith("?") else [self.text]
        return [Term(word) for word in self._keys or others if parts_of(word)]

    @property
    def as_typed(self) -> list[str]:
        """The keys that it names letter for letter."""
        words = [self.text, *self._keys]
        return sorted({form for word in words for form in (word, word.lower())})
