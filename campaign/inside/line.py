"""Each thread's connection to the receiver."""

import json
import os
import socket
import threading
from contextlib import suppress
from typing import Any

from campaign.terms import TIMEOUT, Window


class World:
    port = 0
    armed: list[str] = []


class _Line:
    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.connect(("127.0.0.1", World.port))

    def __del__(self) -> None:
        self.socket.close()


_mine = threading.local()


def ask(verb: str, *arguments: Any, timeout: float = TIMEOUT) -> Any:
    line = vars(_mine).pop("line", None) or _Line()
    line.socket.settimeout(max(timeout, 0.05))
    line.socket.sendall(json.dumps([os.getpid(), verb, *arguments]).encode() + b"\n")
    reply = line.socket.recv(65536)
    if not reply.endswith(b"\n"):
        raise ConnectionError("The receiver hung up.")
    _mine.line = line  # Only now: after a failure, a late reply could pass for the next one.
    answer, World.armed = json.loads(reply)
    return answer


def passing(window: Window) -> None:
    """If a fault waits for this window, stay here until it has fallen."""
    if window in World.armed:
        with suppress(OSError):
            ask("passing", window, timeout=60)
