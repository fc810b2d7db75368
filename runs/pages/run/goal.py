"""A run's goal as a heading, and the rest of it as text."""

import re

HEADING = 120
_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\s*\n\s*")


def split(goal: str) -> tuple[str, str]:
    """A long goal is headed by its first sentence. No word of it is lost."""
    goal = goal.strip()
    if len(goal) <= HEADING:
        return goal, ""
    heading, *rest = _BREAK.split(goal, maxsplit=1)
    if len(heading) > HEADING:
        return heading[: HEADING - 1].rsplit(" ", 1)[0] + "…", goal
    return heading.removesuffix("."), rest[0]
