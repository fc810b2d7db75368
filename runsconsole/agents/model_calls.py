"""Each model call is a step that stores its response alone, so storage follows the conversation."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db import Error as DatabaseError
from pydantic_ai import RunContext, exceptions
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    UserPromptPart,
)
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from runs.authoring.errors import Retryable
from runs.authoring.steps import step
from runsconsole.agents.bridge import blocking
from runsconsole.agents.session import Session
from runsconsole.agents.tool_calls import ToolCalls

if TYPE_CHECKING:
    from runs.agents.directions import Direction

Send = Callable[[list[ModelMessage]], Awaitable[ModelResponse]]

DIRECTION = "A new direction from the operator: "
_PASSING = (
    exceptions.ModelConnectionError,
    exceptions.ModelRateLimitError,
    exceptions.ModelRequestTimeout,
    exceptions.ModelServerError,
    exceptions.ModelUnavailableError,
)


class ModelCalls:
    def __init__(self, session: Session, tools: ToolCalls) -> None:
        self._session, self._tools = session, tools
        self._last_direction = 0

    async def call(
        self, ctx: RunContext[Any], messages: list[ModelMessage], send: Send
    ) -> ModelResponse:
        session, context = self._session, copy_context()

        @step(timeout=session.model_timeout)
        def ask(task: str) -> Any:
            session.policy.check(self._tools.known)
            directions = _directions(session.run.id, self._last_direction)
            sent = _with(messages, _told(directions))
            try:
                response = blocking(lambda: send(sent), context, session.model_timeout)
            except Exception as error:
                if _may_pass(error):
                    raise Retryable(str(error), getattr(error, "retry_after", None)) from error
                raise
            return {
                "heard": directions[-1]["id"] if directions else self._last_direction,
                "tokens": response.usage.total_tokens,
                "directions": directions,
                "tools": self._tools.offered_among(ctx, response),
                "response": ModelMessagesTypeAdapter.dump_python([response], mode="json")[0],
            }

        # Known by its task and its number. The messages hold timestamps, and instructions that
        # may name the time of day; all else in them comes from earlier records.
        record = await session.step(session.names.model_call, ask, session.task)
        await session.bridge.ask(session.run.spend, session.budget, record["tokens"])
        self._last_direction = record["heard"]
        if record["directions"]:
            ctx.messages.append(ModelRequest(_told(record["directions"])))
        [response] = ModelMessagesTypeAdapter.validate_python([record["response"]])
        assert isinstance(response, ModelResponse)
        self._tools.expect(ctx, response, record["tools"])
        return response


class RecordedModel(WrapperModel):
    def __init__(self, wrapped: Model, calls: ModelCalls, ctx: RunContext[Any]) -> None:
        super().__init__(wrapped)
        self._calls, self._ctx = calls, ctx

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async def send(sent: list[ModelMessage]) -> ModelResponse:
            return await self.wrapped.request(sent, model_settings, model_request_parameters)

        return await self._calls.call(self._ctx, messages, send)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        """Nothing may act on a response before it is recorded, so its events come afterwards."""
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )


def _directions(run_id: str, seen: int) -> "list[Direction]":
    from runs.agents import directions  # needs Django, which defining an agent does not

    try:
        return directions.since(run_id, seen)
    except DatabaseError as error:
        raise Retryable(f"The agent's directions could not be read: {error}") from error


def _told(directions: "list[Direction]") -> list[UserPromptPart]:
    return [UserPromptPart(DIRECTION + each["text"]) for each in directions]


def _with(messages: list[ModelMessage], parts: list[UserPromptPart]) -> list[ModelMessage]:
    if not parts:
        return messages
    *earlier, last = messages
    if isinstance(last, ModelRequest):
        return [*earlier, replace(last, parts=[*last.parts, *parts])]
    return [*messages, ModelRequest(parts)]


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # every model of a FallbackModel failed
        return any(map(_may_pass, error.exceptions))
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return False
    status = getattr(error, "status_code", 0)
    return isinstance(error, _PASSING) or status in (408, 429) or status >= 500
