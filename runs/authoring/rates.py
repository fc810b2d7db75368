"""Rates, written as "10/s", "600/m", "100/h" or "5000/d"."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def interval_of(rate: str) -> float:
    """The seconds between two calls."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)/([smhd])", str(rate))
    if not found or not float(found[1]):
        raise ValueError(f'A rate looks like "10/s", "600/m", "100/h" or "5000/d", not {rate!r}.')
    return _SECONDS[found[2]] / float(found[1])
