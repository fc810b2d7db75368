"""A stream only shows text early, so it must never change a response or stand in its way."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from runsconsole.agents.live import live

R = TypeVar("R")

_NOT_ABOUT_STREAMS = (401, 408, 429, 503, 529)
"""The statuses that a plain request would get as well."""


class CutOff(Exception):
    """A stream closed without the model's word that it had finished."""

    def __init__(self) -> None:
        super().__init__("The model's response ended before it was complete.")


def may_be_the_streams(error: BaseException) -> bool:
    """Whether a plain request might not fail so. Servers refuse a stream in any words."""
    return getattr(error, "status_code", None) not in _NOT_ABOUT_STREAMS


def passes_by(model: object, plain: str, streamed: str) -> bool:
    """Whether a subclass changes the plain method alone, so that a stream would skip its code."""
    for each in (model, *type(model).__mro__):
        if defined := {plain, streamed}.intersection(getattr(each, "__dict__", ())):
            return streamed not in defined
    return False


@dataclass
class Streaming:
    """What one worker has learnt of an agent's models."""

    is_on: bool
    has_worked: bool = False

    async def ask(
        self, streamed: Callable[[], Awaitable[R]], plain: Callable[[], Awaitable[R]]
    ) -> R:
        """If the stream fails, its text is dropped and the model is asked plainly."""
        if not self.is_on:
            return await plain()
        try:
            response = await streamed()
        except Exception as error:
            if not may_be_the_streams(error):
                raise
        else:
            self.has_worked = True
            return response
        return await self.instead(plain)

    async def instead(self, plain: Callable[[], Awaitable[R]]) -> R:
        """Ask plainly after a failed stream. If no stream has ever worked, none is tried again."""
        await live().take_back()
        response = await plain()
        self.is_on &= self.has_worked
        return response
