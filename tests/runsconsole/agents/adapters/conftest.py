import pytest

from tests.runsconsole.agents.adapters.kinds import KINDS, flow_of, support_agent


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
