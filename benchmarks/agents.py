"""Whether a long agent stores, and costs on resume, in proportion to its transcript.

    .venv/bin/python -m benchmarks.agents [--turns N] [ADAPTER ...]

In each turn a scripted model calls a tool that writes, with 1,000 characters each way. At a
quarter, a half and all of the turns the call waits for approval. A resume is the processor time
from that approval until the tool is entered. The engine's part of it is that of the workflow's
thread, and the rest is the agent's loop. It exits with 1 if, in any of the three figures, a turn
costs over half as much again at the end as at the quarter.
"""

import argparse
import gc
import json
import os
import sys
import tempfile
import time

SIZE, ALLOWED = 1000, 1.5


def clocks():
    return time.process_time(), time.thread_time()


class Script:
    def __init__(self, turns):
        self.turns, self.asked, self.entered = turns, 0, {}

    def next_call(self):
        """Its id and arguments, or None at the end. A call that was made again would show here."""
        self.asked += 1
        arguments = {"turn": self.asked, "text": f"{self.asked:04} " * (SIZE // 5)}
        return (f"call_{self.asked}", arguments) if self.asked <= self.turns else None

    def tool(self):
        def note(turn: int, text: str) -> str:
            """Keep a note."""
            self.entered[turn] = clocks()
            return text[::-1]

        return note


def pydantic_ai(script):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, UsageLimits
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    from runsconsole.agents import DurableAgent

    async def respond(messages, info):
        call = script.next_call()
        part = ToolCallPart("note", call[1], call[0]) if call else TextPart("Done.")
        return ModelResponse([part], usage=RequestUsage(input_tokens=1))

    durable = DurableAgent(Agent(FunctionModel(respond), tools=[script.tool()]), "clerk")
    limits = UsageLimits(request_limit=None)
    return durable, lambda run: durable.run(run, "Go.", usage_limits=limits)


def langgraph(script):
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    from runsconsole.agents.langgraph import DurableGraph

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, *args, **kwargs):
            call = script.next_call()
            calls = [{"name": "note", "id": call[0], "args": call[1]}] if call else []
            usage = {"input_tokens": 1, "output_tokens": 0, "total_tokens": 1}
            message = AIMessage("", tool_calls=calls, usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=message)])

    durable = DurableGraph(create_agent(Model(), [script.tool()]), "clerk")
    return durable, lambda run: durable.run(run, {"messages": [("user", "Go.")]})


def openai_agents(script):
    from agents import Agent, Model, ModelResponse, RunConfig, Usage, function_tool
    from openai.types.responses import Response

    from runsconsole.agents.openai import DurableAgent

    class Scripted(Model):
        async def get_response(self, *args, **kwargs):
            item = {"type": "message", "id": "end", "role": "assistant", "status": "completed"}
            item["content"] = [{"type": "output_text", "text": "Done.", "annotations": []}]
            if call := script.next_call():
                item = {"type": "function_call", "name": "note", "call_id": call[0]}
                item["arguments"] = json.dumps(call[1])
            output = Response.model_construct(output=[item]).output
            return ModelResponse(output, Usage(input_tokens=1), None)

        def stream_response(self, *args, **kwargs):
            raise NotImplementedError

    durable = DurableAgent(Agent("clerk", model=Scripted(), tools=[function_tool(script.tool())]))
    options = {"max_turns": None, "run_config": RunConfig(tracing_disabled=True)}
    return durable, lambda run: durable.run(run, "Go.", **options)


ADAPTERS = {each.__name__: each for each in (pydantic_ai, langgraph, openai_agents)}


def stored(run):
    """The characters in the run's arguments, values and stream."""
    from django.db.models import Sum
    from django.db.models.functions import Length

    from ledger.models import Checkpoint, Effect
    from runs.models import StreamEvent

    columns = [
        (Checkpoint.objects.of(run), Length("arguments") + Length("value")),
        (Effect.objects.of(run), Length("arguments") + Length("result")),
        (StreamEvent.objects.filter(run=run), Length("text")),
    ]
    return sum(rows.aggregate(n=Sum(length))["n"] or 0 for rows, length in columns)


def measure(adapter, turns, reviewer):
    """By turn: the characters stored, and the milliseconds of a resume and of the engine in it."""
    from approvals.models import Approval
    from runs import starting, testing
    from runs.recovery import decisions
    from runsconsole import workflow

    script, marks, found = Script(turns), (turns // 4, turns // 2, turns), {}
    durable, converse = ADAPTERS[adapter](script)
    durable.effect("note", approval=lambda turn, text: turn in marks)

    @workflow(adapter)
    def flow(run):
        converse(run)

    run = testing.settle(starting.start(flow))
    for mark in marks:
        assert run.state == "awaiting_approval", run.summary
        size = stored(run)
        decisions.approve(Approval.objects.of(run).pending().get().pk, reviewer)
        gc.collect()
        began = clocks()
        run = testing.settle(run)
        spent = zip(began, script.entered[mark], strict=True)
        found[mark] = size, *(1000 * (end - start) for start, end in spent)
    assert (run.state, script.asked) == ("completed", turns + 1), run.summary
    return found


def prepare():
    import django
    from django.contrib.auth import get_user_model
    from django.core.management import call_command

    django.setup()
    from approvals.roles import grant

    call_command("migrate", verbosity=0)
    grant(reviewer := get_user_model().objects.create_user("reviewer"), "reviewer")
    return reviewer


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("adapters", nargs="*", metavar="ADAPTER", help=", ".join(ADAPTERS))
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL="",
            RUNSCONSOLE_HOME=home,
            LANGSMITH_TRACING="false",
        )
        reviewer = prepare()
        print(f"{'For each turn':16}{'turns':>6}{'stored':>12}{'resume, ms':>12}{'engine, ms':>12}")
        for adapter in options.adapters or ADAPTERS:
            each = []
            for turns, totals in measure(adapter, options.turns, reviewer).items():
                each.append([total / turns for total in totals])
                print(f"{adapter:16}{turns:6}", *(f"{n:11,.1f}" for n in each[-1]), flush=True)
            missed |= any(a > ALLOWED * b for a, b in zip(each[-1], each[0], strict=True))
    return missed


if __name__ == "__main__":
    sys.exit(main())
