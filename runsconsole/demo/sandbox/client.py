"""The part of a sandbox client that every service shares: one pool, and the fault switches."""

from collections.abc import Iterable
from typing import Any, Self

import httpx

from runsconsole.demo.sandbox.faults import Fault
from runsconsole.effects.http import new_client


class ServiceClient:
    """Safe to share between threads."""

    def __init__(self, address: str, service: str) -> None:
        self.http = new_client(
            base_url=f"{address.rstrip('/')}/{service}",
            timeout=30,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            trust_env=False,  # A proxy in the environment is not meant for loopback.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def arm(
        self,
        fault: Fault,
        subjects: str | Iterable[str] = (),
        *,
        every: int = 1,
        once: bool = True,
        seconds: float = 0,
    ) -> None:
        """Switch a fault on for every Nth request about these subjects, or about any.

        With `once` it fires one time for each subject named; without, until it is cleared.
        """
        named = [subjects] if isinstance(subjects, str) else list(subjects)
        switch = {"subjects": named, "every": every, "once": once, "seconds": seconds}
        self._control("POST", "/faults", json={"fault": fault, **switch})

    def clear(self, fault: Fault | None = None) -> None:
        """Switch one fault off, or all. Clearing `HOLD` releases what is held."""
        self._control("DELETE", "/faults", params={"fault": fault.value} if fault else {})

    def fired(self) -> dict[Fault, int]:
        counts = self._control("GET", "/faults/fired")
        return {fault: counts.get(fault, 0) for fault in Fault}

    def wait_until_held(self, seconds: float = 30) -> list[str]:
        """The subjects of writes that are committed and unanswered; empty if none came in time."""
        params = {"wait": seconds}
        return list(self._control("GET", "/faults/held", params=params, timeout=seconds + 30))

    def release(self) -> list[str]:
        return list(self._control("DELETE", "/faults/held"))

    def require_token(self, token: str | None) -> None:
        self._control("PUT", "/token", json={"token": token})

    def _control(self, method: str, path: str, **options: Any) -> Any:
        response = self.http.request(method, path, **options)
        if response.status_code == 400:
            raise ValueError(response.json()["error"])
        return response.raise_for_status().json()
