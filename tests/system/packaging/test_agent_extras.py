"""Each agent adapter, installed into an empty environment with its own extra and no other."""

import shutil
import sys

import pytest

from tests.runsconsole.agents.adapters.chat import Chat
from tests.system.packaging.test_installing import ROOT, Installed, uv

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

FRAMEWORKS = {"agents": "pydantic_ai", "langgraph": "langgraph", "openai-agents": "agents"}
AGENTS = {
    "agents": """
from pydantic_ai import Agent
from runsconsole.agents import DurableAgent

durable, given = DurableAgent(Agent("openai:gpt-5-mini", tools=[pay]), "clerk"), "Pay."
""",
    # The extra has no model client, which is the user's choice.
    "langgraph": """
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from runsconsole.agents.langgraph import DurableGraph

call = AIMessage("Paying.", tool_calls=[{"name": "pay", "args": {"cents": 5}, "id": "1"}])
model = FakeMessagesListChatModel(responses=[call])
builder = StateGraph(MessagesState).add_node("tools", ToolNode([pay]))
builder.add_node("think", lambda state: {"messages": [model.invoke(state["messages"])]})
graph = builder.add_edge(START, "think").add_edge("think", "tools").compile()
durable, given = DurableGraph(graph, "clerk", read_only="think"), {"messages": ["Pay."]}
""",
    "openai-agents": """
from agents import Agent, function_tool
from runsconsole.agents.openai import DurableAgent

durable, given = DurableAgent(Agent("clerk", tools=[function_tool(pay)])), "Pay."
""",
}
PROGRAM = '''
from runs import starting, testing
from runsconsole import workflow

def pay(cents: int) -> str:
    """Pay."""
    print("paid", cents)
    return "paid"
{agent}
@workflow("pay")
def flow(run):
    durable.run(run, given)

run = testing.settle(starting.start(flow))
print(run.state, run.summary)
'''


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("extra", AGENTS)
def test_an_adapter_runs_with_only_its_own_extra(wheel, _migrated_file, tmp_path, extra):  # noqa: PT019
    uv("venv", "--python", sys.executable, "venv", cwd=tmp_path)
    uv("pip", "install", "--python", tmp_path / "venv", f"{wheel}[{extra}]", cwd=tmp_path)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert [name for name, it in FRAMEWORKS.items() if (packages / it).exists()] == [extra]

    with Installed(tmp_path) as site, Chat() as chat:
        shutil.copy(_migrated_file, site.sqlite_file)
        chat.script("Pay.", ("pay", {"cents": 5}), "Paid.")
        site.env |= {"OPENAI_BASE_URL": chat.url, "OPENAI_API_KEY": "unused"}
        site.env |= {"OPENAI_AGENTS_DISABLE_TRACING": "true", "LANGSMITH_TRACING": "false"}
        (tmp_path / "program.py").write_text(PROGRAM.format(agent=AGENTS[extra]))

        script = "import runpy; runpy.run_path('program.py')"
        printed = site.cli("shell", "-v", "0", "-c", script, timeout=600).stdout

    assert printed.startswith("paid 5\ncompleted"), printed
