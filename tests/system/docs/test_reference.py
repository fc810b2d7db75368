import json
import re
import sys
import types

import pytest
from django.core.management import find_commands

from runs.authoring.context import Context
from runs.authoring.workflows import Workflow, registry
from runs.models.causes import Cause
from runs.recovery.actions import ACTIONS
from runs.serialization.plain import readable
from tests.system.docs.samples import ROOT, blocks

PAGES = ("README.md", "docs/workflows.md", "docs/limits.md", "docs/values.md")
PAGES += ("docs/changes.md", "docs/once.md")
PAGES += ("docs/falling-back.md", "docs/sagas.md")
PAGES += ("docs/own-tables.md", "docs/webhooks.md", "docs/long-lived-runs.md")
SAMPLES = [block for page in PAGES for block in blocks(page) if block.language == "python"]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda s: re.search('workflow."(.*?)"', s.code)[1])
def test_a_sample_ends_as_the_manual_says(engine, monkeypatch, sample):
    module = types.ModuleType("sample")
    monkeypatch.setitem(sys.modules, "sample", module)
    exec(sample.code, vars(module))
    [flow] = [each for each in vars(module).values() if isinstance(each, Workflow)]

    try:
        run = engine.run(flow)
    finally:
        del registry[flow.name]

    state, _, result = sample.ends.partition(" ")
    assert run.state == state, run.summary
    if result:
        assert readable(run.result) == json.loads(result)


def test_the_cancelled_sample_cleans_up(engine, monkeypatch):
    module = types.ModuleType("sample")
    monkeypatch.setitem(sys.modules, "sample", module)
    exec(blocks("docs/sagas.md")[-1].code, vars(module))

    try:
        run = engine.recover(engine.run(module.deliver), "cancel")
    finally:
        del registry["deliver"]

    assert run.state == "failed_closed"
    assert module.sent == ["charged 30", "refunded 30", "Your order is cancelled."]


def test_the_operators_guide_covers_every_cause_and_action():
    guide = (ROOT / "docs/operating.md").read_text()
    assert [cause for cause in Cause if cause.label not in guide] == []
    assert [name for name in ACTIONS if f"`{name}`" not in guide] == []


def test_the_reference_covers_every_call():
    reference = (ROOT / "docs/workflows.md").read_text()
    calls = [name for name, it in vars(Context).items() if callable(it) and name[0] != "_"]
    assert [name for name in calls if f".{name}(" not in reference] == []


def test_the_page_of_commands_covers_every_command():
    page = (ROOT / "docs/commands.md").read_text()
    commands = find_commands(str(ROOT / "runsconsole/management"))
    assert "start" in commands
    assert [name for name in commands if not re.search(f"`{name}[ `]", page)] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
