"""Currency signs beside amounts. An invoice carries none, so a file must keep to one."""

import re
from collections.abc import Iterable

from runsconsole.demo.invoices.records import UnreadableFile
from runsconsole.demo.invoices.rows import shown

_CODES = (
    "AED|AUD|BGN|BHD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|KWD|MXN|"
    "MYR|NGN|NOK|NZD|PHP|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
CURRENCY = re.compile(
    rf"(?<![a-z])(?:(?:US|CA|AU|NZ|HK|[ACR])\$|(?:{_CODES}|euros?|zł|Kč|Ft)(?![a-z])"
    r"|(?:kr|Fr|Rs)(?![a-z])\.?)|[$£¥\u20a0-\u20bf]",
    re.IGNORECASE,
)
_SAME = {"£": "GBP", "€": "EUR", "EURO": "EUR", "EUROS": "EUR", "$": "USD", "US$": "USD"}


def require_one_currency(marks: Iterable[tuple[int, str]]) -> None:
    seen: dict[str, str] = {}
    for line, mark in marks:
        if mark:
            seen.setdefault(_SAME.get(mark.upper(), mark.upper()), f"{shown(mark)} on line {line}")
        if len(seen) > 1:
            raise UnreadableFile(
                f"it mixes currencies: {' and '.join(seen.values())}. Make one file for each."
            )
