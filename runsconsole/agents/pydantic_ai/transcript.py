"""Makes an agent's messages the same on every pass.

Responses and tool results come from their records. Pydantic AI builds the requests between them
anew, with the time of day, random ids and whatever the instructions say by now.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestAttempt,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
)

from runsconsole.agents.session import Session

_UNKNOWN: Any = object()


class Transcript:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._instructions: Any = _UNKNOWN
        self._prompts: list[str] = []
        self._attempts: dict[datetime, list[ModelRequestAttempt] | None] = {}

    def changes(self, messages: Sequence[ModelMessage]) -> dict[str, Any]:
        """What to record with a response: the instructions that led to it, if they are new."""
        changed: dict[str, Any] = {}
        if (request := _latest(messages)) and request.instructions != self._instructions:
            changed["instructions"] = request.instructions
        if (prompts := [part.content for part in _system(messages)]) != self._prompts:
            changed["system"] = prompts
        return changed

    def restore(
        self, messages: Sequence[ModelMessage], record: dict[str, Any], response: ModelResponse
    ) -> None:
        self._attempts[response.timestamp] = list(response.failed_attempts or ()) or None
        self._instructions = record.get("instructions", self._instructions)
        if (request := _latest(messages)) and self._instructions is not _UNKNOWN:
            request.instructions = self._instructions
        if "system" in record:
            self._prompts = record["system"]
            for part, content in zip(_system(messages), self._prompts, strict=False):
                part.content = content

    def settle(self, messages: Sequence[ModelMessage]) -> None:
        """Date each request by the response before it, and derive the ids that were random."""
        at = self._session.started
        for message in messages:
            if isinstance(message, ModelResponse):
                if message.timestamp in self._attempts:
                    at, message.failed_attempts = (
                        message.timestamp,
                        self._attempts[message.timestamp],
                    )
                else:  # A hook made it.
                    message.timestamp = at
                continue
            message.timestamp = at
            for part in message.parts:
                if hasattr(part, "timestamp"):
                    part.timestamp = at
                if hasattr(part, "record_id"):
                    part.record_id = self._session.next_id()
                if isinstance(part, RetryPromptPart) and part.tool_name is None:
                    part.tool_call_id = self._session.next_id()


def _latest(messages: Sequence[ModelMessage]) -> ModelRequest | None:
    return messages[-1] if messages and isinstance(messages[-1], ModelRequest) else None


def _system(messages: Sequence[ModelMessage]) -> list[SystemPromptPart]:
    parts = messages[0].parts if messages else ()
    return [part for part in parts if isinstance(part, SystemPromptPart)]
