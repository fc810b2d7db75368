from dataclasses import fields, replace

import pytest

from runs.schedules import service
from runsconsole import workflow


def test_a_change_from_an_older_form_is_refused_and_names_a_new_overlap(engine):
    workflow("nightly")(lambda run: None)
    plan = service.Plan(name="Nightly", workflow="nightly", cron="0 3 * * *")
    schedule = service.add(plan, engine.operator)
    seen = service.version_of(schedule)
    service.change(schedule.pk, replace(plan, overlap=True), engine.operator)

    with pytest.raises(service.Outdated, match="overlapping is now on"):
        service.change(schedule.pk, replace(plan, cron="0 4 * * *"), engine.operator, seen=seen)


def test_every_term_of_a_schedule_can_be_named_in_that_refusal():
    assert service._LABELS.keys() == {field.name for field in fields(service.Plan)}
