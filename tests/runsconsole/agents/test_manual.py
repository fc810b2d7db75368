import json
import sys
import types

import pytest

from ledger.models import Effect
from runs.authoring.workflows import Workflow, registry
from runs.serialization.plain import readable
from tests.runsconsole.agents.scripts import approve
from tests.system.docs.samples import blocks

SAMPLES = [block for block in blocks("docs/agents.md") if block.language == "python"]
DIFFS = [block.code.splitlines() for block in blocks("docs/agents.md") if block.language == "diff"]


def load(code, monkeypatch):
    module = types.ModuleType("sample")
    monkeypatch.setitem(sys.modules, "sample", module)
    exec(code, vars(module))
    return module


@pytest.mark.parametrize("sample", [s for s in SAMPLES if s.ends], ids=lambda s: s.ends)
def test_a_sample_ends_as_the_manual_says(engine, monkeypatch, request, sample):
    module = load(sample.code, monkeypatch)
    [flow] = [each for each in vars(module).values() if isinstance(each, Workflow)]
    request.addfinalizer(lambda: registry.pop(flow.name))

    run = engine.run(flow)

    state, _, result = sample.ends.partition(" ")
    assert run.state == state, run.summary
    if result:
        assert readable(run.result) == json.loads(result)
    if state == "awaiting_approval":
        assert (approve(engine, run).state, len(module.bank)) == ("completed", 1)
        engine.recover(run, "roll_back")
        assert module.bank == {}


def test_the_mcp_sample_defines_its_agent_without_a_server(monkeypatch):
    [sample] = [each for each in SAMPLES if not each.ends]

    module = load(sample.code, monkeypatch)

    assert module.shop in module.buyer.agent.toolsets


@pytest.mark.parametrize("number", range(3), ids=["pydantic_ai", "langgraph", "openai"])
def test_under_ten_lines_make_an_agent_durable(engine, monkeypatch, request, chat, number):
    lines = DIFFS[number]
    calls = [("find_order", {"number": 7}), ("send_reply", {"text": "Sorry."})]
    chat.script("Where is it?", *calls, "Answered.")
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    after = load("\n".join(line[1:] for line in lines if not line.startswith("-")), monkeypatch)
    request.addfinalizer(lambda: registry.pop("answer"))

    run = engine.run(after.answer, question="Where is it?")

    assert run.result == '"Answered."', run.summary
    assert [each.name for each in Effect.objects.all()] == ["Tool send_reply (support)"]
    assert chat.heard == ["Where is it?", "damaged", "sent"]
    assert sum(line.startswith(("+", "-")) for line in lines) < 10
