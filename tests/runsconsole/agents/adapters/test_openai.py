import pytest
from agents import (
    GuardrailFunctionOutput,
    RunContextWrapper,
    function_tool,
    handoff,
    input_guardrail,
)
from pydantic import BaseModel

from ledger.models import Budget
from runs.recovery import decisions
from runs.serialization import tagged
from runs.starting import start
from runsconsole.agents.openai import DurableAgent
from tests.runsconsole.agents.adapters import stock
from tests.runsconsole.agents.adapters.kinds import PROMPT, OpenAIAgents, flow_of, refund, refunded

kind = OpenAIAgents()


class Verdict(BaseModel):
    cents: int


@pytest.fixture
def billing(chat, receiver):
    tool = function_tool(stock.shop_tools(receiver.url)[1], needs_approval=True)
    return stock.openai_agent(chat.url, [tool], name="Billing")


@pytest.mark.parametrize("wrap", [handoff, lambda agent: agent], ids=["handoff()", "bare"])
def test_after_a_handoff_needs_approval_goes_to_a_reviewer(engine, chat, receiver, billing, wrap):
    triage = stock.openai_agent(chat.url, [], handoffs=[wrap(billing)])
    chat.script(PROMPT, ("transfer_to_billing", {}), refund(7), "Done.")
    durable = DurableAgent(triage, "support")
    run = engine.play(lambda run: durable.run(run, PROMPT).last_agent.name)

    assert (run.state, receiver.writes) == ("awaiting_approval", []), run.summary
    decisions.approve(engine.pending().pk, engine.reviewer)
    engine.crash("after_outcome")

    assert engine.settle(run).result == '"Billing"'
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7], [0, 1, 2])


def test_an_agent_as_a_tool_is_recorded_call_by_call(engine, chat, receiver, billing):
    triage = stock.openai_agent(chat.url, [billing.as_tool("ask_billing", "For refunds.")])
    chat.script(PROMPT, ("ask_billing", {"input": "Refund it."}), "Settled.")
    chat.script("Refund it.", refund(7), "Refunded.")

    run = engine.run(flow_of(kind, DurableAgent(triage, "support")))

    assert run.state == "awaiting_approval", run.summary
    assert engine.approve(run).result == '"Settled."'
    assert (refunded(receiver), chat.heard[1]) == ([7], "Refunded.")
    assert chat.turns(PROMPT) == chat.turns("Refund it.") == [0, 1]
    assert Budget.objects.get().spent == "400"


def test_a_guardrail_is_asked_once_and_the_output_keeps_its_type(engine, chat):
    asked = []

    @input_guardrail
    def is_polite(context, agent, prompt):
        asked.append(prompt)
        return GuardrailFunctionOutput(None, tripwire_triggered=False)

    agent = stock.openai_agent(chat.url, [], input_guardrails=[is_polite], output_type=Verdict)
    chat.script(PROMPT, '{"cents": 5}')
    run = start(flow_of(kind, DurableAgent(agent, "support")))

    engine.crash("after_checkpoint", "Model call (support)")

    assert tagged.loads(engine.settle(run).result) == Verdict(cents=5)
    assert (asked, chat.turns(PROMPT)) == ([PROMPT], [0])


def test_a_tool_gets_the_context_and_a_failed_read_reaches_the_model(engine, chat, paid):
    def look() -> str:
        """Look."""
        raise LookupError("No such order.")

    def pay(context: RunContextWrapper, cents: int) -> str:
        """Pay."""
        paid.append((context.context["ticket"], cents))
        return "paid"

    stop = {"stop_at_tool_names": ["pay"]}
    agent = stock.openai_agent(chat.url, [look, pay], tool_use_behavior=stop)
    durable = DurableAgent(agent, read_only="look")
    chat.script(PROMPT, ("look", {}), ("pay", {"cents": 5}))
    run = engine.start(lambda run: durable.run(run, PROMPT, context={"ticket": "T"}).final_output)

    engine.crash("after_outcome")

    assert (engine.settle(run).result, paid) == ('"paid"', [("T", 5)])
    assert "error" in chat.heard[1]


def test_a_session_is_refused(engine, chat, billing):
    durable = DurableAgent(billing)

    run = engine.play(lambda run: durable.run(run, PROMPT, session=object()))

    assert ("Leave it out" in run.summary, chat.billed) == (True, [])
