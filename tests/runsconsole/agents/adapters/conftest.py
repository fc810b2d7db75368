import pytest

from tests.runsconsole.agents.adapters.chat import Chat
from tests.runsconsole.agents.adapters.kinds import KINDS, flow_of, support_agent


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")


@pytest.fixture
def chat():
    with Chat() as server:
        yield server


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def support(kind, chat, receiver):
    """Makes the workflow of the stock agent, with these options for its refunds."""

    def make(budgets=None, **options):
        durable = support_agent(kind, chat.url, receiver.url, **options)
        return flow_of(kind, durable, budgets=budgets)

    return make
