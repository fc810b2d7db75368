"""Records the responses of a model of the OpenAI Agents SDK."""

import copy
from collections.abc import AsyncIterator
from typing import Any

from agents import (
    ItemHelpers,
    Model,
    ModelProvider,
    ModelResponse,
    ModelSettings,
    OpenAIChatCompletionsModel,
    Usage,
)
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import Response, ResponseCompletedEvent, ResponseUsage
from pydantic import TypeAdapter

from runsconsole.agents.live import live
from runsconsole.agents.model_calls import ModelCalls, Reply, Turn, told
from runsconsole.agents.session import Session
from runsconsole.agents.streaming import CutOff, passes_by

_USAGE = TypeAdapter(Usage)


class Conversation:
    """One run of the SDK, through all of its handoffs."""

    def __init__(self, session: Session) -> None:
        self.session, self.calls = session, ModelCalls(session)
        self._heard: list[tuple[Any, list[str]]] = []
        """Directions, each after the item that was the last when it came."""

    def with_directions(self, items: list[Any], new: list[str], *, earlier: bool) -> list[Any]:
        """The SDK's history has no place for them, so they are put into each request."""
        items = list(items)
        for anchor, texts in reversed(self._heard) if earlier else ():
            places = [at + 1 for at, item in enumerate(items) if _anchor(item) == anchor]
            at = places[-1] if places else len(items)
            items[at:at] = _from_user(texts)
        return [*items, *_from_user(new)]

    def remember(self, items: list[Any], texts: list[str]) -> None:
        if texts:
            self._heard.append((_anchor(items[-1]) if items else None, texts))


def _anchor(item: dict[str, Any]) -> Any:
    return item.get("type"), item.get("call_id") or item.get("content")


def _from_user(texts: list[str]) -> list[dict[str, str]]:
    return [{"role": "user", "content": text} for text in texts]


class RecordedProvider(ModelProvider):
    def __init__(self, provider: ModelProvider, conversation: Conversation) -> None:
        self._provider, self._conversation = provider, conversation

    def get_model(self, model_name: str | None) -> Model:
        return RecordedModel(self._provider.get_model(model_name), self._conversation)


class RecordedModel(Model):
    def __init__(self, model: Model, conversation: Conversation) -> None:
        self.wrapped: Model = model.wrapped if isinstance(model, RecordedModel) else model
        self._conversation = conversation

    def get_default_model_settings(self) -> ModelSettings | None:
        return self.wrapped.get_default_model_settings()

    def _get_request_settings(self, *args: Any, **kwargs: Any) -> ModelSettings:
        return self.wrapped._get_request_settings(*args, **kwargs)

    async def _cleanup_on_run_end(self, owner: object) -> None:
        await self.wrapped._cleanup_on_run_end(owner)

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,  # noqa: A002
        model_settings: ModelSettings,
        *args: Any,
        **kwargs: Any,
    ) -> ModelResponse:
        conversation = self._conversation
        items = _from_user([input]) if isinstance(input, str) else input
        kept_by_server = kwargs.get("previous_response_id") or kwargs.get("conversation_id")

        async def respond(turn: Turn) -> None:
            sent = conversation.with_directions(items, turn.told, earlier=not kept_by_server)
            response = await self._ask(system_instructions, sent, model_settings, args, kwargs)
            turn.replies.append(self._reply(response).estimate_if_uncounted(sent))
            turn.kept["response"] = _stored(response)

        record = await conversation.calls.call(respond)
        conversation.remember(items, told(record["directions"]))
        return _loaded(record["response"])

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        """Nothing may act on a response before it is recorded, so it comes as one event."""
        response = await self.get_response(*args, **kwargs)
        counts = ResponseUsage.model_construct(**_USAGE.dump_python(response.usage))
        whole = Response.model_construct(
            id=response.response_id or FAKE_RESPONSES_ID, output=response.output, usage=counts
        )
        yield ResponseCompletedEvent(type="response.completed", response=whole, sequence_number=0)

    async def _ask(
        self, instructions: str | None, items: Any, settings: ModelSettings, args: Any, kwargs: Any
    ) -> ModelResponse:
        async def streamed() -> ModelResponse:
            model, counted = (
                _watched(self.wrapped),
                ModelSettings(include_usage=True).resolve(settings),
            )
            return await _streamed(
                model.stream_response(instructions, items, counted, *args, **kwargs)
            )

        async def plain() -> ModelResponse:
            response = await self.wrapped.get_response(
                instructions, items, settings, *args, **kwargs
            )
            live().say(_text(response))
            return response

        if passes_by(self.wrapped, "get_response", "stream_response"):
            return await plain()
        return await self._conversation.session.policy.streaming.ask(streamed, plain)

    def _reply(self, response: ModelResponse) -> Reply:
        calls = [
            (item.name, item.arguments) for item in response.output if item.type == "function_call"
        ]
        usage, model = response.usage, str(getattr(self.wrapped, "model", ""))
        cached = usage.input_tokens_details.cached_tokens
        return Reply(_text(response), calls, model, usage.input_tokens, usage.output_tokens, cached)


def _watched(model: Model) -> Model:
    """The model, made to fail on a chat stream that just stops. The SDK takes that for whole."""
    if not isinstance(model, OpenAIChatCompletionsModel):
        return model
    fetch: Any = model._fetch_response

    async def fetch_whole(*args: Any, **kwargs: Any) -> Any:
        response, chunks = await fetch(*args, **kwargs)
        return response, _to_the_finish(chunks)

    twin = copy.copy(model)
    vars(twin)["_fetch_response"] = fetch_whole
    return twin


async def _to_the_finish(chunks: Any) -> AsyncIterator[Any]:
    finished = False
    async with chunks:
        async for chunk in chunks:
            finished |= any(choice.finish_reason for choice in chunk.choices or ())
            yield chunk
    if not finished:
        raise CutOff


async def _streamed(events: Any) -> ModelResponse:
    if not hasattr(events, "__aiter__"):  # A model that cannot stream often has a stub for it.
        await events
        raise NotImplementedError
    whole, done = None, []
    async for event in events:
        if event.type == "response.output_text.delta":
            live().say(event.delta)
        elif event.type == "response.output_item.done":
            done.append(event.item)
        elif event.type == "response.completed":
            whole = event.response
    if whole is None:
        raise CutOff
    counts = whole.usage.model_dump(exclude_none=True) if whole.usage else {}
    return ModelResponse(
        output=whole.output or done,
        usage=_usage({"requests": 1, **counts}),
        response_id=None if whole.id == FAKE_RESPONSES_ID else whole.id,
    )


def _text(response: ModelResponse) -> str:
    return "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)


def _stored(response: ModelResponse) -> dict[str, Any]:
    return {
        "output": [item.model_dump(mode="json", exclude_unset=True) for item in response.output],
        "usage": _USAGE.dump_python(response.usage, mode="json"),
        "id": response.response_id,
        "request": response.request_id,
    }


def _loaded(stored: dict[str, Any]) -> ModelResponse:
    # Built as the client builds a reply: without validation, which a provider's extras may fail.
    output = Response.model_construct(output=stored["output"]).output
    return ModelResponse(output, _usage(stored["usage"]), stored["id"], stored["request"])


def _usage(counts: dict[str, Any]) -> Usage:
    """A server may leave out details that the client's types require."""
    whole = _USAGE.dump_python(Usage())
    for name, count in counts.items():
        if isinstance(whole.get(name), dict):
            whole[name] |= {kind: n for kind, n in (count or {}).items() if n is not None}
        else:
            whole[name] = count
    return _USAGE.validate_python(whole)
