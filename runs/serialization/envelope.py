"""A stored result with a note of what else its call changed: {"$": "noted", "note", "v"}."""

from ledger.common import encryption

START = '{"$":"noted","note":"'
_MIDDLE = '","v":'


def around(stored: str, note: str) -> str:
    return f"{START}{encryption.seal(note)}{_MIDDLE}{stored}}}"


def result_in(text: str) -> str:
    return text[text.index(_MIDDLE) + len(_MIDDLE) : -1]


def note_in(text: str) -> str:
    return encryption.unseal(text[len(START) : text.index(_MIDDLE)])
