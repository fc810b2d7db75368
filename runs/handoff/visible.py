"""Text on one line, with nothing in it that a terminal would obey."""

import re

_BREAKS = re.compile(r"[\t\r\n\u2028\u2029]+")
# Control characters, those that reorder text, and halves of a character.
_HIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> str:
    one_line = _BREAKS.sub(" ", str(text))
    return _HIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), one_line)
