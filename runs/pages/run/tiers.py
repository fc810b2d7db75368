"""A run's recovery actions, sorted into the three tiers."""

from dataclasses import dataclass

from runs.recovery.options import WHO, Option

NAMES = {1: "Safe", 2: "Needs judgement", 3: "Needs approval"}


@dataclass(frozen=True)
class Tier:
    number: int
    name: str
    who: str
    available: list[Option]
    unavailable: list[Option]


def tiers(options: dict[str, Option]) -> list[Tier]:
    ordered = sorted(options.values(), key=lambda option: not option.recommended)
    return [
        Tier(
            number,
            name,
            WHO[number],
            [option for option in ordered if option.tier == number and option.available],
            [option for option in ordered if option.tier == number and not option.available],
        )
        for number, name in NAMES.items()
    ]
