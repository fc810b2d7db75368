"""Drafts release notes from commit subjects, and follows a reviewer's directions.

A writer that calls a model belongs in a step. This one is pure, so the workflow just calls it.
"""

import re

_LEAVE_OUT = re.compile(r"\b(?:leave out|drop|omit|remove) (?:the |all |any )*(\w+)", re.IGNORECASE)


def write_notes(version: str, changes: list[str], directions: list[str]) -> str:
    """A direction such as "leave out internal" drops changes. Any other opens the notes."""
    opening = []
    for direction in directions:
        unwanted = [word.lower() for word in _LEAVE_OUT.findall(direction)]
        kept = [each for each in changes if not any(word in each.lower() for word in unwanted)]
        if kept == changes:
            opening += [direction, ""]
        changes = kept
    return "\n".join([f"# Version {version}", "", *opening, *(f"- {c}" for c in changes), ""])
