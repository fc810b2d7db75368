"""A Pydantic AI agent with a scripted model, and a tool that writes."""

from typing import Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from campaign.inside.effects import LIMITS, find, give_undo, send
from runsconsole.agents import DurableAgent, operation

_TURNS = ((0,), (1, 2))
"""The refunds that the model asks for. Each call gets a random id, as from a real one."""

ModelMessagesTypeAdapter.validate_python([])  # Built once before the fork, and not by each worker.


async def _respond(messages: list[Any], info: Any) -> ModelResponse:
    name = messages[0].parts[-1].content
    turn = sum(isinstance(message, ModelResponse) for message in messages)
    if turn == len(_TURNS):
        return ModelResponse([TextPart("Refunded.")])
    wanted = [{"what": f"{name}/{number}", "value": 10 + number} for number in _TURNS[turn]]
    return ModelResponse([ToolCallPart("refund", arguments) for arguments in wanted])


def refund(what: str, value: int) -> int:
    return send(operation(), "tool", what, value)


refunds = DurableAgent(Agent(FunctionModel(_respond), tools=[refund]), "refunds", stream=False)
_refunding = refunds.effect("refund", "Write by an agent's tool", **LIMITS)
_refunding.verify(find)
give_undo(_refunding)
