"""For real workers: a workflow for each adapter, named after it. The environment has the URLs."""

import os

from runsconsole import workflow
from tests.runsconsole.agents.adapters.kinds import KINDS, support_agent

MODEL, BANK = os.environ["MODEL_URL"], os.environ.get("BANK_URL")


def declare(name, kind):
    if BANK:
        durable = support_agent(kind, MODEL, BANK, name, timeout=20, settle=1)
    else:
        durable = kind.durable(MODEL, [], name)
    return workflow(name)(lambda run, prompt: kind.answer(durable.run(run, kind.given(prompt))))


FLOWS = [declare(name, kind) for name, kind in KINDS.items()]
