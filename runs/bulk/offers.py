"""The actions that can be taken in bulk. Those that need a value for each run are not here."""

from ledger.errors import Invalid
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Option

RECOMMENDED, TAKE = "recommended", "take"
LABELS = {
    RECOMMENDED: "Do what is recommended",
    TAKE: "Make them mine",
    **{name: a.label for name, a in ACTIONS.items()},
}

ON_ITEMS = (RECOMMENDED, *(name for name, action in ACTIONS.items() if action.on_items))
ON_RUNS = (RECOMMENDED, TAKE, *(name for name, action in ACTIONS.items() if action.on_runs))
WITH_INPUT = ("change_rule",)


def check(action: str, offered: tuple[str, ...]) -> None:
    if action not in offered:
        raise Invalid(f"{action[:80]!r} is no bulk action here. There are: {', '.join(offered)}.")


def needs_a_value(option: Option) -> bool:
    """Whether each run needs one of its own, which only its page can ask for."""
    of_one_write = option.name in ("answer", "confirm_effect")
    return (
        of_one_write or "result" in option.needs or (option.name in WITH_INPUT and not option.terms)
    )


def menu(offered: tuple[str, ...]) -> dict[int, list[tuple[str, str]]]:
    """(name, label) pairs by their lowest tier; 0 for those that are not recovery actions."""
    tiers: dict[int, list[tuple[str, str]]] = {}
    for name in offered:
        tiers.setdefault(ACTIONS[name].tier if name in ACTIONS else 0, []).append(
            (name, LABELS[name])
        )
    return tiers
