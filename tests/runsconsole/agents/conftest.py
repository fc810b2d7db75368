import pydantic_ai
import pytest

from tests.runsconsole.agents.adapters.chat import Chat


@pytest.fixture(autouse=True)
def no_banner(monkeypatch):
    monkeypatch.setattr(pydantic_ai, "BANNER_ENABLED", False)


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")


@pytest.fixture
def chat():
    with Chat() as server:
        yield server


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(amount: int) -> str:
        paid.append(amount)
        return f"paid {amount}"

    return pay
