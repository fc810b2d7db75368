"""Hears the model calls that a node makes: their tokens as they come, and what they cost."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from runsconsole.agents.live import under_way
from runsconsole.agents.model_calls import Reply
from runsconsole.agents.session import Session


@dataclass
class Heard:
    """During one call of a node."""

    replies: list[Reply] = field(default_factory=list)
    prompts: list[list[BaseMessage]] = field(default_factory=list)
    streamed: bool = False


hearing: ContextVar[Heard | None] = ContextVar("heard", default=None)


class Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    @staticmethod
    def of(session: Session) -> "Listener":
        return _StreamListener() if session.policy.streams else Listener()

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **_: Any
    ) -> None:
        if heard := hearing.get():
            heard.streamed = False
            heard.prompts.append(messages[0])

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if (heard := hearing.get()) and (live := under_way.get()):
            heard.streamed = True
            live.say(chunk.text if chunk else str(token))

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        if not ((heard := hearing.get()) and response.generations and response.generations[0]):
            return
        generation = response.generations[0][0]
        reply = Reply(str(generation.text))
        if isinstance(message := getattr(generation, "message", None), AIMessage):
            reply.calls = [(call["name"], call["args"]) for call in message.tool_calls]
            about = message.response_metadata
            reply.model = about.get("model_name") or about.get("model") or ""
            if usage := message.usage_metadata:
                reply.input_tokens = usage["input_tokens"]
                reply.output_tokens = usage["output_tokens"]
                reply.cached_tokens = usage.get("input_token_details", {}).get("cache_read") or 0
        sent = [each.content for prompt in heard.prompts[-1:] for each in prompt]
        heard.replies.append(reply.estimate_if_uncounted(sent))
        if not heard.streamed and (live := under_way.get()):
            live.say(reply.said)


class _StreamListener(Listener):
    """By these two methods a chat model knows that someone wants it to stream."""

    def tap_output_aiter(self, run_id: Any, output: Any) -> Any:
        return output

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output
