"""What each order owes the receiver. It is written apart from the workflows, to check them too."""

from campaign.checker.log import Order

Dues = dict[str, int | None]
"""By what is paid for, the amount. `None` is one that the receiver gave a step."""


def of(order: Order, release: int) -> Dues:
    """Under the code of this release."""
    workflow, name, number = order
    if workflow == "dues":
        return {f"invoice/{each}": 10 + each for each in range(number * 3, number * 3 + 6)}
    if workflow == "batch":
        amounts = {each: 0 if each % 10 else None for each in range(number)} | {"total": None}
    elif workflow == "trip" and number:
        amounts = {"apology": 1}
    else:
        tax = {"0/tax": 1, "1/tax": 1} if release % 2 else {}
        amounts = {
            "payout": {"pay": None},
            "letters": {"first": 0, "second": None},
            "family": _lines(8) | {"total": 1},
            "trip": _lines(2) | {"flight": 1, "ticket": 1, "car": 1},
            "agent": _lines(3),
            "aliased": _lines(4),
            "renamed": _lines(3) | {"total": 1},
            "reordered": {"reserve": 1, "ship": 1},
            "inserted": {"0/net": 10, "1/net": 11} | tax,
            "repriced": {"charge": 100 + release, "total": 1},
            "moved": _lines(2),
            "survey": {"total": 1},
        }[workflow]
    return {f"{name}/{part}": amount for part, amount in amounts.items()}


def under_any_release(order: Order) -> set[str]:
    return {*of(order, 0), *of(order, 1)}


def _lines(count: int) -> dict[int | str, int | None]:
    return {line: 10 + line for line in range(count)}
