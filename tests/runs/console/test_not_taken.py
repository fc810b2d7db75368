"""Work that does not start says so, wherever it is shown."""

from ledger.common import clock
from runs.schedules import service
from runs.system import liveness
from tests.runs.console.run.scenes import client_of, url, words


def test_its_page_the_list_and_the_workers_page_agree(engine):
    run, browser = engine.start(lambda run: None), client_of(engine.operator)
    serves = {"queues": ["default", "mail"], "workflows": {run.workflow: "gpu"}}
    liveness.announce(liveness.worker_name(), **serves)

    for address in (url("run", run.pk), url("runs")):
        text = words(browser.get(address))
        assert "runsconsole worker --queue gpu" in text
        assert ("next free worker" in text, "Waits for a worker" in text) == (False, False)
    assert "Serves the queues default, mail" in words(browser.get(url("workers")))


def test_the_list_of_schedules_marks_one_whose_time_has_passed(engine):
    plan = service.Plan("Nightly", engine.deploy(lambda run: None).name, "0 6 * * *")
    service.add(plan, engine.operator)
    browser = client_of(engine.operator)
    assert ">Due<" not in browser.get(url("schedules")).text

    clock.move(86400)

    assert ">Due<" in browser.get(url("schedules")).text
