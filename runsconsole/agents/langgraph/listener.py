"""Hears the model calls that a node makes: their tokens as they come, and what they cost."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphInterrupt

from runsconsole.agents.langgraph.walk import asking
from runsconsole.agents.live import under_way
from runsconsole.agents.model_calls import Reply
from runsconsole.agents.streaming import CutOff, may_be_the_streams


@dataclass
class Heard:
    """During one call of a node."""

    replies: list[Reply] = field(default_factory=list)
    prompts: list[list[BaseMessage]] = field(default_factory=list)
    streamed: bool = False
    asks_for_streams: bool = False
    error: BaseException | None = None
    """Of its latest model call."""
    tools: object = ""
    """The schemas that were sent with it."""

    @property
    def stream_failed(self) -> bool:
        return self.error is not None and may_be_the_streams(self.error)


hearing: ContextVar[Heard | None] = ContextVar("heard", default=None)


class Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    def on_chain_start(self, *_: Any, run_id: UUID, **about: Any) -> None:
        namespace = (about.get("metadata") or {}).get("langgraph_checkpoint_ns")
        if (asker := asking.get(None)) and namespace not in (None, asker.namespace):
            asker.inner.add(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, GraphInterrupt) and (asker := asking.get(None)):
            asker.asked_inside |= run_id in asker.inner

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **about: Any
    ) -> None:
        if heard := hearing.get():
            heard.streamed, heard.error = False, None
            heard.tools = (about.get("invocation_params") or {}).get("tools") or ""
            heard.prompts.append(messages[0])

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if (heard := hearing.get()) and (live := under_way.get()):
            heard.streamed = True
            live.say(chunk.text if chunk else str(token))

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        if heard := hearing.get():
            heard.error = error

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        if not ((heard := hearing.get()) and response.generations and response.generations[0]):
            return
        generation = response.generations[0][0]
        reply = Reply(str(generation.text))
        if isinstance(message := getattr(generation, "message", None), AIMessage):
            reply.calls = [(call["name"], call["args"]) for call in message.tool_calls]
            about = message.response_metadata
            if heard.asks_for_streams and heard.streamed and _is_cut_off(about):
                heard.error = CutOff()
                raise heard.error
            reply.model = about.get("model_name") or about.get("model") or ""
            if usage := message.usage_metadata:
                reply.input_tokens = usage["input_tokens"]
                reply.output_tokens = usage["output_tokens"]
                reply.cached_tokens = usage.get("input_token_details", {}).get("cache_read") or 0
        sent = [each.content for prompt in heard.prompts[-1:] for each in prompt]
        heard.replies.append(reply.estimate_if_uncounted([sent, heard.tools]))
        if not heard.streamed and (live := under_way.get()):
            live.say(reply.said)


def _is_cut_off(about: dict[str, Any]) -> bool:
    """Whether a stream ended with no finish reason, which OpenAI's client does not report."""
    ended = about.get("finish_reason") or about.get("status")
    return about.get("model_provider") == "openai" and not ended


class WantsStreams(BaseCallbackHandler):
    """By these two methods a chat model knows that someone wants it to stream."""

    def tap_output_aiter(self, run_id: Any, output: Any) -> Any:
        return output

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output
