"""The agent, and the few lines that make it durable."""

from decimal import Decimal
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models import Model

from ledger.common.settings import conf
from runsconsole import ABSENT, Context, Operation, workflow
from runsconsole.agents import DurableAgent, operation
from runsconsole.demo.scenarios import services
from runsconsole.effects.http import send

APPROVAL_OVER = 50


class Resolution(BaseModel):
    summary: str
    refunded: Decimal


agent = Agent(
    name="support",
    deps_type=str,
    output_type=Resolution,
    instructions="You settle support tickets. Read the ticket first, and reply before you finish.",
)


@agent.tool
def read_ticket(ctx: RunContext[str]) -> dict[str, str]:
    """What the customer wrote, and what they paid."""
    ticket = services.read("/helpdesk/ticket", ticket=ctx.deps)
    return {"text": ticket["text"], "paid": ticket["paid"]}


@agent.tool
def add_note(ctx: RunContext[str], text: str) -> dict[str, Any]:
    """Leave a note that only staff can read."""
    return _act(operation(), ctx.deps, "note", text)


@agent.tool
def refund(ctx: RunContext[str], amount: Decimal) -> dict[str, Any]:
    """Give the customer money back."""
    if amount <= 0:
        raise ModelRetry("A refund must be above 0.")
    return _act(operation(), ctx.deps, "refund", f"{amount:f}")


@agent.tool
def reply(ctx: RunContext[str], text: str) -> dict[str, Any]:
    """Write to the customer."""
    return _act(operation(), ctx.deps, "reply", text)


def _act(op: Operation, ticket: str, kind: str, content: str) -> dict[str, Any]:
    body = {"ticket": ticket, "kind": kind, "content": content}
    url = f"{services.address()}/helpdesk/actions"
    request = services.client.build_request("POST", url, json=body)
    return _receipt(send(op, services.client, request).json())


def _receipt(record: dict[str, Any]) -> dict[str, Any]:
    return {"ticket": record["ticket"], "receipt": record["id"]}


def find_action(op: Operation, **arguments: Any) -> Any:
    record = services.read("/helpdesk/actions/lookup", key=op.key)
    return _receipt(record) if record else ABSENT


support = DurableAgent(agent, read_only=["read_ticket"], tool_timeout=30)
support.effect("add_note", "Add a note to the ticket", describe="Note: {text:.80}").verify(
    find_action
)
support.effect("reply", "Reply to the customer", describe="Reply: {text:.80}").verify(find_action)
refunding = support.effect(
    "refund",
    "Refund the customer",
    describe="Refund {amount} to the customer",
    approval=lambda amount: amount > APPROVAL_OVER,
)
refunding.verify(find_action)


@refunding.undo("Reverse the refund")
def reverse(op: Operation, amount: Decimal) -> dict[str, Any]:
    return _act(op, op.result["ticket"], "reversal", f"{amount:f}")


reverse.verify(find_action)


@workflow("support-agent", title="Ticket {ticket}", budgets={"tokens": 20_000})
def support_agent(run: Context, ticket: str) -> Resolution:
    """Have an agent settle a support ticket."""
    url = conf.demo_model_url or f"{services.address()}/model/v1"
    model = _model(url, conf.demo_model)
    return support.run(run, f"Settle the ticket {ticket}.", deps=ticket, model=model).output


@cache
def _model(url: str, name: str) -> Model:
    # Slow to import, and every command of the demo imports this module.
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # The engine retries, where an operator can see it.
    http = DefaultAsyncHttpxClient(trust_env=False)
    client = AsyncOpenAI(base_url=url, api_key="unused", max_retries=0, http_client=http)
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))
