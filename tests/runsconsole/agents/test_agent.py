import itertools
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryContent,
    BinaryImage,
    FilePart,
    ModelRetry,
    RunContext,
    ToolReturn,
)
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel

from ledger.models import Budget
from runs.serialization import tagged
from runs.starting import start
from runsconsole import ABSENT, workflow
from runsconsole.agents import DurableAgent, operation
from tests.runsconsole.agents.scripts import Script, approve, flow_of


class Verdict(BaseModel):
    total: Decimal


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("moment", "path"),
    [
        ("after_checkpoint", "Model call (helper)"),
        ("after_intent", "Tool pay (helper)"),
        ("after_send", "Tool pay (helper)#2"),
        ("before_checkpoint", "Answer of agent helper"),
    ],
)
def test_a_crash_repeats_no_recorded_model_call_and_no_tool(engine, moment, path):
    looks, paid, ticks = [], {}, itertools.count()

    def look() -> int:
        looks.append(1)
        return 7

    async def pay(amount: int) -> str:
        assert operation().key not in paid
        paid[operation().key] = amount
        return "paid"

    script = Script(("look", {}), [("pay", {"amount": 3}), ("pay", {"amount": 4})], "Done.")
    agent = script.agent(look, pay, instructions=lambda: f"The time is {next(ticks)}.")
    durable = DurableAgent(agent, read_only="look")
    durable.effect("pay").verify(lambda op, amount: "paid" if op.key in paid else ABSENT)
    run = start(flow_of(durable))

    engine.crash(moment, path)

    assert engine.settle(run).state == "recovered"
    assert (script.asked, looks, list(paid.values())) == ([0, 1, 2], [1], [3, 4])
    assert script.heard[1:] == ["7", "paid", "paid"]
    assert Budget.objects.get(name="tokens").spent == "300"


def test_retries_deps_and_structured_output_are_the_same_after_a_resume(engine):
    @dataclass
    class Shop:
        limit: int

    calls = []

    def pay(ctx: RunContext[Shop], amount: int) -> str:
        calls.append(amount)
        if amount > ctx.deps.limit:
            raise ModelRetry("Too much.")
        return "paid"

    script = Script(
        *[("pay", {"amount": amount}) for amount in ("lots", 50, 5)],
        ("final_result", {"total": "no number"}),
        ("final_result", {"total": "5.00"}),
    )
    agent = script.agent(pay, deps_type=Shop, output_type=Verdict, retries=3)
    run = start(flow_of(DurableAgent(agent), deps=Shop(10)))

    engine.crash("after_checkpoint", "Model call (helper)#4")

    assert tagged.loads(engine.settle(run).result) == Verdict(total=Decimal("5.00"))
    assert (script.asked, calls) == ([0, 1, 2, 3, 4], [50, 5])
    assert "Too much." in script.heard[2]


def test_files_and_rich_returns_come_back_from_the_record(engine):
    image = BinaryContent(b"\x89PNG\x00\xff", media_type="image/png")
    values = [image, ToolReturn("seen", metadata={"n": 1}), {"agent_outcome": "retry"}, None]
    script = Script([("get", {"n": n}) for n in range(4)], "Done.")

    def get(n: int):
        return values[n]

    durable, parts = DurableAgent(script.agent(get)), []

    @workflow("files")
    def flow(run):
        parts[:] = durable.run(run, "Look.").all_messages()[2].parts

    run = start(flow)
    engine.crash("after_checkpoint", "Model call (helper)#2")

    assert engine.settle(run).state == "recovered"
    assert parts[0].content.data == image.data
    assert [part.content for part in parts[1:]] == ["seen", values[2], None]
    assert parts[1].metadata == {"n": 1}


def test_a_response_comes_back_from_its_record_as_it_was(engine):
    image = BinaryImage(b"\x89PNG\x00\xff", media_type="image/png")
    parts, seen = [FilePart(image), TextPart("Nul \x00, half \ud83d, $.")], []
    durable = DurableAgent(Agent(FunctionModel(lambda *_: ModelResponse(parts))), "painter")

    @workflow("paint")
    def flow(run):
        seen.extend(durable.run(run, "Paint.").response.parts)

    assert engine.run(flow).state == "completed"
    assert (seen[0].content.data, seen[1].content) == (image.data, parts[1].content)


def test_one_agent_can_be_run_twice_with_its_history(engine, pay, paid):
    script = Script(("pay", {"amount": 1}), "One.", ("pay", {"amount": 1}), "Two.")
    durable = DurableAgent(script.agent(pay))

    @workflow("twice")
    def flow(run):
        first = durable.run(run, "Pay.")
        return durable.run(run, "Again.", message_history=first.all_messages()).output

    run = start(flow)
    engine.crash("after_checkpoint", "Model call (helper)#3")

    assert (engine.settle(run).result, script.asked, paid) == ('"Two."', [0, 1, 2, 3], [1, 1])


def test_a_spent_budget_stops_the_agent_before_its_tools_until_it_is_raised(engine, pay, paid):
    script = Script(("pay", {"amount": 1}), ("pay", {"amount": 2}), "Done.")

    run = engine.run(flow_of(DurableAgent(script.agent(pay)), {"tokens": 150}))

    assert (run.cause, paid) == ("budget", [1])
    assert engine.recover(run, "change_rule", input={"tokens": 300}).state == "recovered"
    assert (script.asked, paid) == ([0, 1, 2], [1, 2])


@pytest.mark.parametrize(
    ("status", "state"), [(429, "recovered"), (503, "recovered"), (401, "blocked")]
)
def test_a_busy_model_is_retried_and_a_refusal_waits_for_a_person(engine, status, state):
    script = Script("Done.")
    script.errors[0] = [ModelHTTPError(status, "scripted")]

    assert engine.run(flow_of(DurableAgent(script.agent()))).state == state


def test_the_times_in_a_given_history_do_not_make_a_resume_differ(engine, pay):
    script = Script("Hello.", ("pay", {"amount": 1}), "Done.")
    durable = DurableAgent(script.agent(pay))
    durable.effect("pay", approval=True)

    @workflow("history")
    def flow(run):
        history = [ModelRequest([UserPromptPart("Hi.")]), ModelResponse([TextPart("Hello.")])]
        durable.run(run, "Pay.", message_history=history)

    assert approve(engine, engine.run(flow)).state == "completed"
    assert script.asked == [1, 2]


def test_a_replaced_prompt_asks_the_model_anew_and_keeps_the_write(engine, pay, paid):
    script = Script(("pay", {"amount": 1}), "Done.")
    script.errors[1] = [ValueError("No.")]
    run = engine.run(flow_of(DurableAgent(script.agent(pay))))

    assert engine.recover(run, "replace_input", input={"prompt": "Be brief."}).state == "recovered"
    assert (script.asked, script.heard[0], paid) == ([0, 1, 0, 1], "Be brief.", [1])


def test_an_agent_with_an_event_handler_gets_its_events(engine, pay, paid):
    events = []

    async def watch(ctx, stream):
        events.extend([event.event_kind async for event in stream])

    script = Script(("pay", {"amount": 1}), "Done.")
    run = start(flow_of(DurableAgent(script.agent(pay)), event_stream_handler=watch))
    engine.crash("after_outcome")

    assert engine.settle(run).state == "recovered"
    assert (script.asked, paid) == ([0, 1], [1])
    assert {"part_start", "function_tool_result"} <= set(events)


def test_the_items_of_a_batch_each_have_their_own_conversation(engine, pay, paid):
    durable = DurableAgent(Script(("pay", {"amount": 1}), "Done.").agent(pay))

    @workflow("tickets")
    def flow(run):
        return list(run.each("Tickets", "abc", lambda item, t: durable.run(item, t).output, str, 3))

    assert tagged.loads(engine.run(flow).result) == ["Done."] * 3
    assert paid == [1, 1, 1]


def test_an_agent_needs_a_name():
    with pytest.raises(ValueError, match="needs a name"):
        DurableAgent(Script().agent(), "a (b)")


def test_the_console_imports_no_agent_framework(site):
    code = (
        "import sys, django; django.setup();"
        "import runsconsole.urls, runs.templatetags.runsconsole_agents,"
        " runsconsole.management.commands.direct, runsconsole.demo.sandbox.__main__;"
        "assert not {'pydantic_ai', 'openai', 'mcp', 'langgraph', 'agents'} & set(sys.modules)"
    )
    env = site.env | {"DJANGO_SETTINGS_MODULE": "runsconsole.settings"}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)
