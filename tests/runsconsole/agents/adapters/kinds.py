"""How each stock agent is made durable, and the few things in which their results differ."""

from runsconsole import ABSENT, workflow
from tests.runsconsole.agents.adapters import stock

PROMPT = "Settle order 7."


class PydanticAI:
    def durable(self, url, tools, name="support", mcp=None, **options):
        from runsconsole.agents import DurableAgent

        return DurableAgent(stock.pydantic_ai_agent(url, tools, mcp), name, **options)

    def given(self, prompt):
        return prompt

    def answer(self, result):
        return result.output

    def messages(self, result):
        return result.all_messages_json()


class LangGraph:
    def durable(self, url, tools, name="support", mcp=None, **options):
        from runsconsole.agents.langgraph import DurableGraph

        return DurableGraph(stock.langgraph_agent(url, tools, mcp), name, **options)

    def given(self, prompt):
        return {"messages": [("user", prompt)]}

    def answer(self, result):
        return result["messages"][-1].content

    def messages(self, result):
        return [each.model_dump_json() for each in result["messages"]]


class OpenAIAgents:
    def durable(self, url, tools, name="support", mcp=None, **options):
        from runsconsole.agents.openai import DurableAgent

        return DurableAgent(stock.openai_agent(url, tools, mcp), name, **options)

    def given(self, prompt):
        return prompt

    def answer(self, result):
        return result.final_output

    def messages(self, result):
        return result.to_input_list()


KINDS = {"agents": PydanticAI(), "langgraph": LangGraph(), "openai-agents": OpenAIAgents()}
"""By the name of the extra."""


def support_agent(kind, model, bank, name="support", **options):
    """The stock agent, whose refunds can be looked up and undone. `options` are for those."""
    durable = kind.durable(model, stock.shop_tools(bank), name, read_only="find_order")
    refunding = durable.effect("refund", "Refund the customer", **options)

    @refunding.verify
    def find_refund(op, order, cents):
        reply = stock.http.get(bank, params={"key": f"refund-{order}"})
        return ABSENT if reply.status_code == 404 else {"receipt": reply.json()["id"]}

    @refunding.undo
    def take_back(op, order, cents):
        body = {"order": order, "reverses": op.result["receipt"]}
        stock.http.post(bank, json=body, headers={"Idempotency-Key": op.key}).raise_for_status()

    return durable


def flow_of(kind, durable, **declared):
    @workflow("support", **declared)
    def flow(run, prompt: str = PROMPT):
        return kind.answer(durable.run(run, kind.given(prompt)))

    return flow


def refund(order, cents=500):
    return "refund", {"order": order, "cents": cents}


def refunded(receiver):
    return [write.body["order"] for write in receiver.writes]
