"""A long call shows on its run's page while it runs."""

import asyncio
import logging
from typing import Annotated

import pytest
from django.db import connection

from ledger.common import clock
from runs.engine import lease
from runs.models import Run
from runs.worker.slots import slots
from runsconsole import Sensitive, client, effect, progress, workflow
from tests.runs.console.run.scenes import url, words
from tests.support.waiting import wait_until

log = logging.getLogger("billing")
log.setLevel(logging.DEBUG)
CARD, PIN = "4000123456789010", "7351"


@pytest.fixture
def look(as_viewer):
    """Called inside a step, it adds the page after a heartbeat to `look.pages`."""

    def page(*, beat=True):
        if beat:
            clock.move(2)
            lease.renew(*slots.passes)
        page.pages.append(as_viewer.get(url("run", Run.objects.get().pk)))

    page.pages = []
    return page


@pytest.mark.both_databases
def test_a_running_step_shows_its_name_its_last_lines_and_its_progress(engine, look):
    def convert():
        log.debug("Only for engineers.")
        for number in range(1, 13):
            log.info("Read <b>page</b> %d.", number)
        log.warning("The scanner is slow.")
        progress(12, 40, "March")
        wait_until(lambda: Run.objects.get().progress)
        look()

    run = engine.play(lambda run: [run.step("Convert", convert), look(beat=False)])

    during, after = look.pages
    text = words(during)
    assert "Convert began" in text
    assert "Running 12 of 40, March" in text
    assert (text.count("Read <b>page</b>"), text.count("12 of 40")) == (9, 1)
    assert "Warning: The scanner is slow." in text
    assert [s for s in ("<b>page", "engineers", "No step has finished") if s in during.text] == []
    assert [step.word for step in after.context["steps"].rows] == ["Done"]
    assert run.activity == {}


def test_an_items_async_write_shows_with_its_key(engine, look):
    @effect("Upload")
    async def upload(op, name):
        log.info("Sending %s.", name)
        await asyncio.to_thread(lambda: [look(), connection.close()])

    engine.play(
        lambda run: len(run.each("Files", ["a.pdf"], lambda i, n: i.effect("Up", upload, n)))
    )

    assert "Up a.pdf began" in words(look.pages[0])
    assert "Sending a.pdf." in words(look.pages[0])


def test_no_line_or_note_shows_a_sensitive_value(engine, look):
    def charge(card, pin):
        log.info("Charging %s with pin=%s for 17351.", card, pin)
        progress(1, note=f"{card} {pin}")
        wait_until(lambda: Run.objects.get().progress)
        look()

    def issue() -> Annotated[str, Sensitive]:
        log.info("Issued the card 5500000000000004.")
        progress(2, note="5500000000000004")
        look()
        return "5500000000000004"

    @workflow("carding")
    def carding(run, card: Annotated[str, Sensitive], pin: Annotated[str, Sensitive]):
        run.step("Charge", charge, card, pin)
        run.step("Issue", issue)

    run = engine.run(carding, card=CARD, pin=PIN)

    charging, issuing = map(words, look.pages)
    assert "1, <hidden> <hidden>" in charging
    assert "Charging <hidden> with pin=<hidden> for 17351." in charging
    assert ("Issue began" in issuing, "55000000" in issuing) == (True, False)
    assert client.show(run.pk)["progress"] == {"done": 2, "total": None, "note": "<hidden>"}


def test_a_line_or_a_report_that_fails_stops_no_write(engine, monkeypatch):
    monkeypatch.setattr(log, "propagate", False)  # pytest's own handler raises such errors

    class Unprintable:
        def __str__(self):
            raise RuntimeError

    @effect("Post")
    def post(op):
        log.info("%d", "a word")
        progress("half")
        progress(1, note=Unprintable())

    assert engine.play(lambda run: run.effect("Post", post)).state == "completed"
