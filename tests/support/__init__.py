"""Real parts for tests, benchmarks and fault campaigns. Only `fixtures` needs pytest."""

from tests.support.ports import free_port
from tests.support.waiting import wait_until

__all__ = ["free_port", "wait_until"]
