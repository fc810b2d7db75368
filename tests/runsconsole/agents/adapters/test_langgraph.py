import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, create_react_agent, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from ledger.models import Budget, Effect
from runs.serialization import tagged
from runs.starting import start
from runsconsole import ABSENT
from runsconsole.agents.langgraph import DurableGraph
from tests.runsconsole.agents.adapters import stock
from tests.runsconsole.agents.adapters.kinds import PROMPT, LangGraph, flow_of, refund, refunded

kind = LangGraph()


class Orders(TypedDict):
    orders: list[int]
    paid: Annotated[list[int], operator.add]


class Claim(BaseModel):
    cents: int = 0


def graph_of(state, *nodes, **options):
    builder = StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    return builder.compile(**options)


def test_a_node_is_an_effect_unless_it_is_listed_and_each_send_has_its_record(engine, paid):
    reads = []

    def load(state):
        reads.append(1)
        return {"orders": [1, 2, 3]}

    def pay(state):
        paid.append(state["order"])
        return {"paid": [state["order"]]}

    builder = StateGraph(Orders).add_node(load).add_node(pay).add_edge(START, "load")
    builder.add_conditional_edges(
        "load", lambda s: [Send("pay", {"order": n}) for n in s["orders"]]
    )
    durable = DurableGraph(builder.compile(), "payer", read_only="load")
    durable.effect("pay").verify(lambda op, order: {"paid": [order]} if order in paid else ABSENT)
    run = engine.start(lambda run: durable.run(run, {"orders": []}))

    engine.crash("after_send", "Node pay (payer)#2")

    assert tagged.loads(engine.settle(run).result) == {"orders": [1, 2, 3], "paid": [1, 2, 3]}
    assert (reads, paid, Effect.objects.count()) == ([1], [1, 2, 3], 3)


def test_each_interrupt_of_a_node_is_a_question(engine, paid):
    def decide(state):
        return {"cents": interrupt("How much?", response_schema=int) + interrupt("And on top?")}

    def pay(state):
        paid.append(state.cents)

    graph = graph_of(Claim, decide, pay, checkpointer=InMemorySaver())
    durable = DurableGraph(graph, "claims", read_only="decide")

    run = engine.play(lambda run: durable.run(run, Claim()))

    assert (run.cause, run.summary) == ("question", "How much?")
    assert engine.recover(run, "answer", result="5").summary == "And on top?"
    assert tagged.loads(engine.recover(run, "answer", result="2").result) == {"cents": 7}
    assert paid == [7]


@pytest.mark.parametrize("inner", ["task", "graph"])
def test_a_question_does_not_repeat_the_writes_of_a_task_or_graph_before_it(engine, paid, inner):
    def pay(state):
        paid.append(1)

    work = graph_of(Claim, pay).invoke if inner == "graph" else lambda s: task(pay)(s).result()

    def settle(state):
        work(state)
        return {"cents": interrupt("How much?")}

    durable = DurableGraph(graph_of(Claim, settle), "claims")

    run = engine.play(lambda run: durable.run(run, Claim()))

    assert (run.cause, paid) == ("unknown_effect", [1])
    assert "Ask first" in run.summary


def test_a_question_that_no_answer_could_reach_is_refused(engine):
    def decide(state):
        return {"cents": interrupt("How much?")}

    def settle(state):
        return graph_of(Claim, decide).invoke(state)

    durable = DurableGraph(graph_of(Claim, settle), "claims", read_only="settle")

    assert "as a node" in engine.play(lambda run: durable.run(run, Claim())).summary


def test_a_node_that_may_write_can_ask_first(engine, paid):
    def pay(state):
        paid.append(interrupt("How much?"))

    durable = DurableGraph(graph_of(Claim, pay), "claims")

    run = engine.play(lambda run: durable.run(run, Claim()))

    assert (engine.recover(run, "answer", result="5").state, paid) == ("completed", [5])


def test_what_a_node_changes_in_place_is_the_same_on_every_pass(engine):
    class Basket(TypedDict):
        lines: list[dict]
        notes: list[str]

    def price(state):
        state["lines"][0]["cents"] = 5
        state["notes"].append("priced")
        return {"lines": state["lines"]}

    graph, seen = graph_of(Basket, price), []
    durable = DurableGraph(graph, "basket", read_only="price")

    def flow(run):
        seen.append(durable.run(run, {"lines": [{"cents": 0}], "notes": []}))
        run.ask("Go on", bool)

    engine.recover(engine.play(flow), "answer", result="true")

    assert seen == [{"lines": [{"cents": 5}], "notes": ["priced"]}] * 2


def test_a_node_that_asks_a_model_that_cannot_stream_keeps_its_answer(engine, chat):
    def think(state):
        state["messages"].append(interrupt("What?"))
        return {"messages": [stock.langchain_model(chat.url).invoke(state["messages"])]}

    chat.script(PROMPT, "Done.")
    chat.on_stream = 400
    durable = DurableGraph(graph_of(MessagesState, think), "support", read_only="think")

    run = engine.recover(engine.run(flow_of(kind, durable)), "answer", result='"Hurry."')

    assert (run.result, chat.heard) == ('"Done."', [PROMPT, "Hurry."]), run.summary


def test_a_tool_that_asks_does_not_repeat_the_write_beside_it(engine, chat, receiver):
    def confirm(text: str) -> str:
        """Ask the customer."""
        return interrupt(text)

    model = stock.langchain_model(chat.url)
    tools = [*stock.shop_tools(receiver.url), confirm]

    def think(state):
        return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
    builder.add_edge(START, "think").add_edge("tools", "think")
    builder.add_conditional_edges("think", tools_condition)
    chat.script(PROMPT, [refund(7), ("confirm", {"text": "Happy?"}), refund(8)], "Done.")
    durable = DurableGraph(builder.compile(), "support", read_only=["think", "confirm"])

    run = engine.run(flow_of(kind, durable))

    assert (run.cause, refunded(receiver)) == ("question", [7]), run.summary
    assert engine.recover(run, "answer", result='"Yes"').result == '"Done."'
    assert (refunded(receiver), chat.heard[2], chat.turns(PROMPT)) == ([7, 8], "Yes", [0, 1])
    assert Budget.objects.get().spent == "200"


def test_the_stock_middleware_asks_in_the_console_and_a_users_own_wraps_the_call(
    engine, chat, receiver
):
    @wrap_tool_call
    def shout(request, handler):
        message = handler(request)
        return message.model_copy(update={"content": message.content.upper()})

    middleware = [HumanInTheLoopMiddleware({"refund": True}), shout]
    graph = stock.langgraph_agent(chat.url, stock.shop_tools(receiver.url), middleware=middleware)
    chat.script(PROMPT, refund(7), "Done.")

    run = engine.run(flow_of(kind, DurableGraph(graph, "support")))

    assert (run.cause, receiver.writes) == ("question", []), run.summary
    run = engine.recover(run, "answer", result='{"decisions": [{"type": "approve"}]}')
    assert (run.result, refunded(receiver), chat.heard[1]) == ('"Done."', [7], '{"RECEIPT": 1}')


@pytest.mark.parametrize(
    "make",
    [type("Derived", (ToolNode,), {}), lambda tools: ToolNode(tools).with_config(tags=["ours"])],
    ids=["derived", "wrapped"],
)
def test_a_tool_node_that_is_not_the_stock_one_is_one_effect(engine, receiver, make):
    builder = StateGraph(MessagesState).add_node("tools", make(stock.shop_tools(receiver.url)))
    durable = DurableGraph(builder.add_edge(START, "tools").compile(), "support")
    asked = AIMessage("", tool_calls=[{"name": "refund", "args": refund(7)[1], "id": "1"}])
    run = engine.start(lambda run: durable.run(run, {"messages": [asked]}))

    engine.crash("after_send")

    assert (engine.settle(run).cause, refunded(receiver)) == ("unknown_effect", [7])


def test_the_tools_of_a_subgraph_have_their_own_records(engine, chat, receiver):
    inner = stock.langgraph_agent(chat.url, stock.shop_tools(receiver.url))
    builder = StateGraph(MessagesState).add_node("billing", inner)
    durable = DurableGraph(
        builder.add_edge(START, "billing").add_edge("billing", END).compile(), "x"
    )
    chat.script(PROMPT, refund(7), refund(8), "Done.")
    run = start(flow_of(kind, durable))

    engine.crash("after_outcome")

    assert engine.settle(run).result == '"Done."'
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7, 8], [0, 1, 2])


def test_runtime_commands_and_structured_output_come_back_from_their_records(engine, chat, paid):
    class Shop(AgentState):
        paid: int

    def pay(cents: int, runtime: ToolRuntime) -> Command:
        """Pay."""
        paid.append((runtime.context["ticket"], len(runtime.state["messages"])))
        message = ToolMessage("paid", tool_call_id=runtime.tool_call_id)
        return Command(update={"paid": cents, "messages": [message]})

    options = {"state_schema": Shop, "response_format": ToolStrategy(Claim)}
    durable = DurableGraph(stock.langgraph_agent(chat.url, [pay], **options), "support")
    chat.script(PROMPT, ("pay", {"cents": 5}), ("Claim", {"cents": 5}))
    run = engine.start(lambda run: durable.run(run, kind.given(PROMPT), context={"ticket": "T"}))

    engine.crash("after_checkpoint", "Model call (support)#2")

    state = tagged.loads(engine.settle(run).result)
    assert (state["paid"], state["structured_response"]) == (5, Claim(cents=5))
    assert (paid, chat.turns(PROMPT)) == ([("T", 2)], [0, 1])


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_the_prebuilt_agent_waits_where_it_was_told_to(engine, chat, receiver):
    model, tools = stock.langchain_model(chat.url), stock.shop_tools(receiver.url)
    graph = create_react_agent(model, tools, interrupt_before=["tools"])
    chat.script(PROMPT, refund(7), "Done.")

    run = engine.run(flow_of(kind, DurableGraph(graph, "support")))

    assert (run.summary, receiver.writes) == ("The graph waits before tools. Go on?", [])
    assert engine.recover(run, "answer", result="true").result == '"Done."'
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7], [0, 1])


def test_branches_keep_their_records_whichever_is_quicker(engine, paid):
    def node(number):
        def pay(state):
            paid.append(number)
            return {"paid": [number]}

        return pay

    builder = StateGraph(Orders)
    for number in (1, 2, 3):
        builder.add_node(f"pay {number}", node(number)).add_edge(START, f"pay {number}")
    durable = DurableGraph(builder.compile(), "payer")
    durable.effect("pay 2", approval=True)

    run = engine.approve(engine.play(lambda run: durable.run(run, {"orders": []})["paid"]))

    assert (tagged.loads(run.result), paid) == ([1, 2, 3], [1, 2, 3])


def test_a_thread_of_the_graphs_own_checkpointer_is_refused(engine):
    def nothing(state):
        return {}

    durable = DurableGraph(graph_of(Orders, nothing, checkpointer=InMemorySaver()), "x")

    run = engine.play(lambda run: durable.run(run, {}, {"configurable": {"thread_id": "1"}}))

    assert "Leave out thread_id" in run.summary


def test_a_graph_must_be_compiled():
    with pytest.raises(TypeError, match="compile"):
        DurableGraph(StateGraph(Orders), "x")
