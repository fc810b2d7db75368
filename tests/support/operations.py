"""What the engine hands to an effect, for tests that call one directly."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from runsconsole import Operation, Secret


def operation(key="key-1", seconds=60, **more):
    return Operation(key, datetime.now(UTC) + timedelta(seconds=seconds), **more)


@dataclass(frozen=True)
class KnownSecret(Secret):
    """A credential that needs no store."""

    value: str = field(repr=False)

    def reveal(self):
        return self.value
