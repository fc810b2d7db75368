"""Records the responses of a Pydantic AI model."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.durable_exec import durable_unit_scope, record_durable_unit
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestAttempt,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    UserPromptPart,
)
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from ledger.common import clock
from runsconsole.agents.live import live
from runsconsole.agents.model_calls import ModelCalls, Reply, Turn, Unanswered, told
from runsconsole.agents.pydantic_ai.tools import Tools
from runsconsole.agents.pydantic_ai.transcript import Transcript
from runsconsole.agents.session import Session
from runsconsole.agents.streaming import CutOff, passes_by

Send = Callable[[list[ModelMessage]], Awaitable[ModelResponse]]


class Models:
    def __init__(self, session: Session, tools: Tools) -> None:
        self.session, self._tools = session, tools
        self.calls, self.transcript = ModelCalls(session), Transcript(session)
        self._failed: list[ModelRequestAttempt] = []
        """Since the last record. A hook may still find a model that answers."""

    async def call(
        self, ctx: RunContext[Any], messages: list[ModelMessage], send: Send
    ) -> ModelResponse:
        async def respond(turn: Turn) -> None:
            sent, began = _with(messages, turn.told), clock.now()
            try:
                with durable_unit_scope():
                    response = await send(sent)
            except ModelAPIError as error:
                self._failed.append(
                    ModelRequestAttempt(
                        model_name=error.model_name,
                        outcome="error",
                        error=f"{type(error).__name__}: {error}",
                        timestamp=began,
                        duration=max(clock.now() - began, timedelta()),
                    )
                )
                raise Unanswered(error) from error
            self._fill(turn, ctx, response, sent)

        return self._response(ctx, await self.calls.call(respond))

    async def keep_stand_in(self, ctx: RunContext[Any], response: ModelResponse) -> ModelResponse:
        """A hook has answered in place of a model that failed. A resume must not ask that model."""
        if not self._failed:
            return response

        async def respond(turn: Turn) -> None:
            turn.directions = []
            self._fill(turn, ctx, response, None)

        return self._response(ctx, await self.calls.call(respond))

    async def stop_at(self, error: Exception) -> None:
        """If no model has answered, the call fails as a step does: it backs off, or blocks."""

        async def fail(turn: Turn) -> None:
            raise error

        if self._failed:
            await self.calls.call(fail)

    def _fill(self, turn: Turn, ctx: RunContext[Any], response: ModelResponse, sent: Any) -> None:
        if self._failed:
            attempts = [*self._failed, *(response.failed_attempts or ())]
            response = replace(response, failed_attempts=attempts)
        kinds, usage = self._tools.offered_among(ctx, response), response.usage
        calls = [(call.tool_name, call.args) for call in response.tool_calls]
        outputs = [str(args) for name, args in calls if kinds.get(name) == "output"]
        reply = Reply(
            "\n\n".join(filter(None, [response.text, *outputs])),
            [(name, args) for name, args in calls if kinds.get(name, "output") != "output"],
            response.model_name or "",
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
        )
        turn.replies.append(reply if sent is None else reply.estimate_if_uncounted(sent))
        stored = ModelMessagesTypeAdapter.dump_python([response], mode="json")[0]
        turn.kept = {"tools": kinds, "response": stored, **self.transcript.changes(ctx.messages)}

    def _response(self, ctx: RunContext[Any], record: dict[str, Any]) -> ModelResponse:
        record_durable_unit(executed=not self.calls.replaying)
        self._failed = []
        [response] = ModelMessagesTypeAdapter.validate_python([record["response"]])
        assert isinstance(response, ModelResponse)
        self.transcript.restore(ctx.messages, record, response)
        if record["directions"]:
            parts = [UserPromptPart(text) for text in told(record["directions"])]
            ctx.messages.append(ModelRequest(parts))
        self._tools.expect(ctx, response, record["tools"])
        return response


class RecordedModel(WrapperModel):
    def __init__(self, wrapped: Model, models: Models, ctx: RunContext[Any]) -> None:
        super().__init__(wrapped)
        self._models, self._ctx = models, ctx

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async def send(sent: list[ModelMessage]) -> ModelResponse:
            request = sent, model_settings, model_request_parameters
            plain = partial(self._plain, *request)
            if not _can_stream(self.wrapped):
                return await plain()
            streaming = self._models.session.policy.streaming
            return await streaming.ask(partial(self._streamed, *request), plain)

        return await self._models.call(self._ctx, messages, send)

    async def _plain(self, *request: Any) -> ModelResponse:
        response = await self.wrapped.request(*request)
        live().say(response.text or "")
        return response

    async def _streamed(self, *request: Any) -> ModelResponse:
        async with self.wrapped.request_stream(*request, self._ctx) as stream:  # type: ignore[call-arg]
            async for event in stream:
                if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    live().say(event.part.content)
                elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    live().say(event.delta.content_delta)
        # For OpenAI's chat protocol the library makes up a finish reason if none came.
        if not getattr(stream, "_has_finish_reason", True):
            raise CutOff
        return stream.get()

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


def _can_stream(model: Model) -> bool:
    if passes_by(model, "request", "request_stream"):
        return False
    if isinstance(model, WrapperModel):
        return _can_stream(model.wrapped)
    if isinstance(model, FallbackModel):
        return False  # In a stream it cannot turn to the next model once the first has begun.
    return not isinstance(model, FunctionModel) or model.stream_function is not None


def _with(messages: list[ModelMessage], texts: list[str]) -> list[ModelMessage]:
    if not (parts := [UserPromptPart(text) for text in texts]):
        return messages
    *earlier, last = messages
    if isinstance(last, ModelRequest):
        return [*earlier, replace(last, parts=[*last.parts, *parts])]
    return [*messages, ModelRequest(parts)]
