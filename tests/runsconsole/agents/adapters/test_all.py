"""What holds for every adapter. Writes are counted at the receiver, and calls at the model."""

import re
import threading
from datetime import timedelta
from decimal import Decimal

import pytest
import uvicorn
from django.urls import reverse
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

from ledger.models import Budget, Effect
from runs.agents.directions import direct
from runs.models import Run
from runs.recovery import decisions
from runs.serialization.plain import readable
from runs.starting import start
from runsconsole import workflow
from runsconsole.agents import current_run, operation
from tests.runs.engine.flows import go_on
from tests.runsconsole.agents.adapters import stock
from tests.runsconsole.agents.adapters.kinds import PROMPT, flow_of, refund, refunded, support_agent
from tests.runsconsole.agents.test_panel import text_of
from tests.support import free_port, wait_until

FIND = "find_order", {"order": 7}


class Payee(BaseModel):
    name: str


def spent():
    return int(Budget.objects.get(name="tokens").spent)


@pytest.mark.parametrize(
    ("moment", "path", "billed"),
    [
        ("before_checkpoint", "Model call (support)#2", [0, 1, 1, 2]),
        ("after_intent", "Tool refund (support)", [0, 1, 2]),
        ("after_send", "Tool refund (support)#2", [0, 1, 2]),
    ],
    ids=["in a model call", "in a tool", "after a tool has written"],
)
def test_a_crash_among_parallel_calls_repeats_no_write_and_no_finished_model_call(
    engine, chat, receiver, support, moment, path, billed
):
    chat.script(PROMPT, FIND, [refund(7), refund(8), refund(9)], "Refunded.")
    run = start(support())

    engine.crash(moment, path)
    run = engine.settle(run)

    assert (run.state, run.result) == ("recovered", '"Refunded."'), run.summary
    assert (refunded(receiver), receiver.lookups.count("order-7")) == ([7, 8, 9], 1)
    assert (chat.turns(PROMPT), spent()) == (billed, 300)
    assert re.findall(r"damaged|\d", " ".join(chat.heard[1:])) == ["damaged", "1", "2", "3"]


def test_an_approval_may_take_a_day_and_its_write_can_be_undone(engine, chat, receiver, support):
    chat.script(PROMPT, [refund(7, 5), refund(8, 900)], "Refunded.")
    options = {"approval": lambda order, cents: cents > 100, "describe": "Refund on order {order}"}

    run = engine.after(timedelta(days=1).total_seconds(), engine.run(support(**options)))

    assert (run.state, refunded(receiver)) == ("awaiting_approval", [7])
    assert engine.pending().description == "Refund on order 8"
    assert engine.pending().terms[:2] == [["order", "8"], ["cents", "900"]]
    assert engine.approve(run).state == "completed"
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7, 8], [0, 1])
    engine.recover(run, "roll_back")
    assert [write.body["reverses"] for write in receiver.writes[2:]] == [2, 1]


def test_a_no_reaches_the_model_with_its_reason(engine, chat, receiver, support):
    chat.script(PROMPT, refund(7, 900), refund(7, 400), "Refunded in part.")
    run = engine.run(support(approval=True))

    decisions.reject(engine.pending().pk, engine.reviewer, "At most 400.")
    engine.settle(run)

    assert "rejected this call" in chat.heard[1]
    assert "At most 400." in chat.heard[1]
    assert engine.approve(run).result == '"Refunded in part."'
    assert [write.body["cents"] for write in receiver.writes] == [400]
    assert chat.turns(PROMPT) == [0, 1, 2]


def test_a_reviewer_can_stop_the_run_instead(engine, client, chat, receiver, support):
    chat.script(PROMPT, refund(7), "Refunded.")
    run = engine.run(support(approval=True))
    url = reverse("runsconsole:review", args=[engine.pending().pk])
    client.force_login(engine.reviewer)

    assert "Reject and stop the run" in client.get(url).text
    client.post(url, {"decision": "reject_and_stop", "note": "Fraud."})

    assert engine.settle(run).cause == "approval_rejected"
    assert engine.new_worker(run).cause == "approval_rejected"
    assert (chat.turns(PROMPT), receiver.writes) == ([0], [])
    engine.recover(run, "retry")
    assert (engine.approve(run).result, refunded(receiver)) == ('"Refunded."', [7])


def test_a_spent_budget_stops_the_agent_before_its_tools(engine, chat, receiver, support):
    chat.script(PROMPT, refund(7), refund(8), "Refunded.")

    run = engine.run(support({"tokens": 150}))

    assert (run.cause, refunded(receiver)) == ("budget", [7])
    assert engine.recover(run, "change_rule", input={"tokens": 300}).state == "recovered"
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7, 8], [0, 1, 2])


def test_a_batch_passes_its_budget_by_one_call_and_not_one_for_each_item(
    engine, kind, chat, receiver
):
    durable = support_agent(kind, chat.url, receiver.url)
    chat.script(PROMPT, "Done.")

    @workflow("batch", budgets={"tokens": 150})
    def flow(run):
        def settle(item, _):
            return kind.answer(durable.run(item, kind.given(PROMPT)))

        return len(run.each("Orders", "1234", settle))

    run = engine.run(flow)

    assert (run.cause, len(chat.billed)) == ("budget", 2)
    assert engine.recover(run, "change_rule", input={"tokens": 400}).result == "4"
    assert len(chat.billed) == 4


def test_a_write_with_once_is_made_by_one_run(engine, chat, receiver, support):
    chat.script(PROMPT, refund(7), "Refunded.")
    flow = support(once=lambda order, cents: f"refund:{order}")

    assert [engine.run(flow).state for _ in range(2)] == ["completed"] * 2
    assert refunded(receiver) == [7]


def test_a_lost_reply_is_not_handed_to_the_model_as_an_error(engine, kind, chat, receiver):
    chat.script(PROMPT, refund(7), refund(7), "Refunded.")
    receiver.drop_reply()

    run = engine.run(flow_of(kind, kind.durable(chat.url, stock.shop_tools(receiver.url))))

    assert (run.cause, refunded(receiver), chat.turns(PROMPT)) == ("unknown_effect", [7], [0])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_gets_its_key_and_typed_arguments_and_may_use_the_orm(engine, kind, chat, is_async):
    seen = []

    def pay(amount: Decimal, payee: Payee) -> Payee:
        """Pay someone."""
        seen.append((operation().key, amount, payee, Run.objects.count()))
        return payee

    async def send(amount: Decimal, payee: Payee) -> Payee:
        """Pay someone."""
        seen.append((operation().key, amount, payee, await Run.objects.acount()))
        return payee

    tool = send if is_async else pay
    chat.script(PROMPT, (tool.__name__, {"amount": "5.10", "payee": {"name": "A"}}), "Paid.")

    run = engine.run(flow_of(kind, kind.durable(chat.url, [tool])))

    assert run.state == "completed", run.summary
    assert seen == [(Effect.objects.get().key, Decimal("5.10"), Payee(name="A"), 1)]


def test_a_changed_tool_is_drift_and_what_was_done_stays_done(engine, kind, chat, receiver):
    def refund(order: int, cents: int, currency: str) -> None:
        """Give the customer money back."""
        raise AssertionError

    chat.script(PROMPT, ("refund", {"order": 7, "cents": 5}), "Refunded.")
    run = start(flow_of(kind, kind.durable(chat.url, stock.shop_tools(receiver.url))))
    engine.crash("after_outcome")

    flow_of(kind, kind.durable(chat.url, [refund]))

    assert engine.settle(run).cause == "drift"
    assert engine.recover(run, "refresh").result == '"Refunded."'
    assert (refunded(receiver), chat.turns(PROMPT)) == ([7], [0, 1])
    assert "receipt" in chat.heard[1]


def test_the_items_of_a_batch_each_have_their_own_conversation(engine, kind, chat, receiver):
    durable = support_agent(kind, chat.url, receiver.url)
    for order in "123":
        chat.script(order, refund(int(order)), f"Refunded {order}.")

    def settle(item, order):
        return kind.answer(durable.run(item, kind.given(order)))

    run = engine.play(lambda run: list(run.each("Orders", "123", settle, str, 3)))

    assert readable(run.result) == [f"Refunded {order}." for order in "123"]
    assert sorted(refunded(receiver)) == [1, 2, 3]


def test_arguments_that_do_not_fit_go_back_to_the_model(engine, chat, receiver, support):
    chat.script(PROMPT, refund(7, "lots"), refund(7), "Refunded.")

    assert engine.run(support(approval=lambda order, cents: cents > 500)).state == "completed"
    assert "cents" in chat.heard[1]
    assert refunded(receiver) == [7]


@pytest.mark.parametrize(("status", "state"), [(503, "recovered"), (401, "blocked")])
def test_a_busy_model_is_retried_and_a_refusal_stops(engine, chat, support, status, state):
    chat.script(PROMPT, "Done.")
    chat.refusals.append(status)

    assert engine.run(support()).state == state


def test_the_result_and_its_messages_are_the_same_on_every_pass(engine, kind, chat, receiver):
    chat.script(PROMPT, ["Let me look.", FIND], refund(7, "lots"), refund(7), "Refunded.")
    durable, seen = support_agent(kind, chat.url, receiver.url), []

    def flow(run):
        seen.append(kind.messages(durable.run(run, kind.given(PROMPT))))
        run.wait_for("go")

    assert go_on(engine, engine.play(flow)).state == "completed"
    assert seen[0] == seen[1] == seen[-1]


@pytest.fixture(scope="module")
def shop():
    """An MCP server on loopback, whose `order` fails after it has written if the item is "jam"."""
    server, orders = MCPServer("shop", log_level="CRITICAL"), []

    @server.tool()
    def order(item: str) -> str:
        orders.append(item)
        if item == "jam":
            raise TimeoutError
        return f"ordered {item}"

    config = uvicorn.Config(server.streamable_http_app(), port=free_port(), log_config=None)
    web = uvicorn.Server(config)
    threading.Thread(target=web.run, daemon=True).start()
    wait_until(lambda: web.started)
    yield f"http://127.0.0.1:{config.port}/mcp", orders
    web.should_exit = True


def test_an_mcp_tool_writes_once_and_its_error_proves_nothing(engine, kind, chat, shop):
    url, orders = shop
    orders.clear()
    chat.script(PROMPT, *[("order", {"item": item}) for item in ("pen", "jam", "jam")])
    run = start(flow_of(kind, kind.durable(chat.url, [], mcp=url)))

    engine.crash("after_outcome", "Tool order (support)")

    assert (engine.settle(run).cause, orders) == ("unknown_effect", ["pen", "jam"])
    assert chat.turns(PROMPT) == [0, 1]
    assert "ordered pen" in chat.heard[1]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_nested_agent_is_durable_with_its_own_approval_and_the_same_budget(
    engine, kind, chat, receiver, is_async
):
    billing = support_agent(kind, chat.url, receiver.url, "billing", approval=True)

    def ask_billing(request: str) -> str:
        """Have the billing department see to something."""
        return kind.answer(billing.run(current_run(), kind.given(request)))

    async def await_billing(request: str) -> str:
        """Have the billing department see to something."""
        return kind.answer(await billing.arun(current_run(), kind.given(request)))

    tool = await_billing if is_async else ask_billing
    chat.script(PROMPT, (tool.__name__, {"request": "Refund it."}), "All settled.")
    chat.script("Refund it.", refund(7), "Refunded.")
    run = engine.run(flow_of(kind, kind.durable(chat.url, [tool], read_only=tool.__name__)))

    assert (run.state, receiver.writes) == ("awaiting_approval", []), run.summary
    decisions.approve(engine.pending().pk, engine.reviewer)
    engine.crash("after_send")
    assert engine.settle(run).result == '"All settled."'
    assert (refunded(receiver), chat.heard[1], spent()) == ([7], "Refunded.", 400)
    assert chat.turns(PROMPT) == chat.turns("Refund it.") == [0, 1]


def test_a_tool_that_may_write_cannot_call_a_durable_agent(engine, kind, chat, receiver):
    billing = support_agent(kind, chat.url, receiver.url, "billing")

    def ask_billing(request: str) -> str:
        """Have the billing department see to something."""
        return kind.answer(billing.run(current_run(), kind.given(request)))

    chat.script(PROMPT, ("ask_billing", {"request": "Refund it."}), "All settled.")

    run = engine.run(flow_of(kind, kind.durable(chat.url, [ask_billing])))

    assert (run.state, chat.billed) == ("blocked", [(PROMPT, 0)])
    assert "List it in read_only" in run.summary


def test_the_panel_is_the_same_and_a_direction_is_heard_once(engine, client, chat, support):
    chat.script(PROMPT, ["I will look.", FIND], refund(7, 900), refund(7, 400), "Refunded.")
    run = engine.run(support(approval=True))
    client.force_login(engine.operator)

    def shown(element):
        return text_of(client.get(reverse("runsconsole:run", args=[run.pk])), element)

    direct(run.pk, "Be kind.", engine.operator)
    assert "Not read yet" in shown("agent-directions")
    decisions.reject(engine.pending().pk, engine.reviewer, "At most 400.")
    engine.settle(run)

    assert "Read Be kind." in shown("agent-directions")
    assert PROMPT in shown("agent")
    assert "300 tokens, about $0.0001" in shown("agent-used")
    assert "Refund the customer waits for approval" in shown("agent-asks")
    assert re.search(
        "find_order .*Read order: 7 Returned damaged refund .*Rejected .*cents: 900.* At most 400",
        shown("agent-actions"),
    )
    assert "cents: 400" in shown("agent-left")
    assert "I will look." in shown("agent-transcript")
    assert readable(engine.approve(run).result) == "Refunded."
    assert ["Be kind." in each for each in chat.heard] == [False, False, False, True, False]


def test_the_drills_pass(drill, kind, chat, receiver):
    chat.script(PROMPT, refund(7), "Refunded.")
    durable = support_agent(kind, chat.url, receiver.url, approval=True)
    flow = workflow("support")(lambda run: kind.answer(durable.run(run, kind.given(PROMPT))))

    report = drill(
        flow,
        sandbox=True,
        sample=1,
        observer=lambda: len(receiver.writes),
        reset=receiver.writes.clear,
    )

    report.require_pass()
    assert report.drills["interruption"].trials >= 10
