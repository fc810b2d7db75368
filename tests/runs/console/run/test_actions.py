"""Each action: its preview changes nothing, only an operator takes it, and only once."""

import pytest

from approvals.models import Approval
from ledger.models import AuditEvent, Budget, Checkpoint, Item, Signal
from runs.recovery import decisions, service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Request
from runs.serialization.plain import readable
from tests.runs.console.run.scenes import client_of, hidden, url, words
from tests.runs.engine.rules.stops import Stops

SHIPPING = {"result-carrier": "post", "result-parcels": "2", "result-day": "2030-01-31"}
INPUT = {"input-count": "2", "input-memo": "March", "input-limit": "1000"}


def lost(scenes):
    return scenes.invoices(2, INV_2="lost")


def refused(scenes):
    return scenes.invoices(2, INV_2="refused")


def findable(scenes):
    run = lost(scenes)
    scenes.lookup_is_up = True
    return run


def paused(scenes):
    return scenes.engine.recover(scenes.start("signal"), "pause")


def drifted(scenes):
    run = scenes.start("publishing")
    scenes.price = 12
    decisions.approve(Approval.objects.get().pk, scenes.engine.reviewer)
    return scenes.engine.settle(run)


def named(workflow):
    return lambda scenes: scenes.start(workflow)


def stopped_by(cause):
    return lambda scenes: Stops(scenes.engine).at(cause)


BOTH = ["INV-1", "INV-2"]
# The scene, what is typed, the state that the run then comes to, and what the receiver has.
CASES = {
    "resume": (paused, {}, "waiting", []),
    "retry": (refused, {}, "recovered", BOTH),
    "verify": (findable, {}, "recovered", BOTH),
    "refresh": (drifted, {}, "awaiting_approval", []),
    "pause": (named("signal"), {}, "paused", []),
    "replay": (lost, {}, "blocked", BOTH),
    "answer": (named("question"), SHIPPING, "completed", []),
    "replace_input": (lost, INPUT | {"input-count": "3"}, "blocked", [*BOTH, "INV-3"]),
    "keep_frozen": (drifted, {}, "awaiting_approval", []),
    "skip": (refused, {}, "partial_complete", ["INV-1"]),
    "adopt": (stopped_by("twin"), {}, "recovered", []),
    "catch_up": (stopped_by("missing_write"), {}, "recovered", []),
    "undo_shared": (stopped_by("relied_on"), {}, "failed_closed", []),
    "confirm_effect": (lost, {"result-value": "2"}, "recovered", BOTH),
    "close_partial": (refused, {}, "partial_complete", ["INV-1"]),
    "cancel": (refused, {}, "failed_closed", ["INV-1"]),
    "terminate": (refused, {}, "failed_closed", ["INV-1"]),
    "restart": (named("broken"), {"input-text": "Another"}, "failed_closed", []),
    "repeat_effect": (lost, {}, "recovered", [*BOTH, "INV-2"]),
    "change_rule": (lost, {"input-limit": "1000", "input-calls": "900"}, "blocked", BOTH),
    "override": (named("broken"), {"result-value": "7"}, "recovered", []),
    "roll_back": (refused, {}, "failed_closed", ["INV-1"]),
    "discard": (refused, {}, "failed_closed", ["INV-1"]),
}


def take(client, address, **typed):
    """Fill the form in, confirm a second preview if there is one, and return what was sent."""
    form = hidden(client.get(address)) | {"reason": "Checked."} | typed
    response = client.post(address, form)
    if response.status_code == 200:
        form |= hidden(response)
        response = client.post(address, form)
    return response, form


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_is_previewed_guarded_and_taken_once(
    engine, scenes, as_operator, as_reviewer, name
):
    scene, typed, state, posted = CASES[name]
    run = scene(scenes)
    address, events = url("action", run.pk, name), AuditEvent.objects.count()

    preview = as_operator.get(address)
    assert "What will happen" in words(preview)
    form = hidden(preview) | {"reason": "Checked."} | typed
    assert as_operator.get(address, form).status_code == 200
    assert "You cannot take this action" in words(as_reviewer.get(address))
    assert "takes the operator role" in words(denied := as_reviewer.post(address, form))
    assert (denied.status_code, AuditEvent.objects.count()) == (403, events)

    response, form = take(as_operator, address, **typed)
    assert response.status_code == 302, words(response)
    again = as_operator.post(address, form)
    assert again.status_code == 409
    assert "The last to act was operator" in words(again)

    if ACTIONS[name].tier == 3:
        assert not AuditEvent.objects.filter(kind="action").exists()
        assert as_reviewer.post(response.url, {"decision": "approve"}).status_code == 302
    else:
        assert ": accepted" in words(as_operator.get(response.url))
    assert (engine.settle(run).state, scenes.posted) == (state, posted)
    assert [e.data["action"] for e in AuditEvent.objects.filter(kind="action")].count(name) == 1
    assert as_operator.get(url("run", run.pk)).status_code == 200


def test_the_second_of_two_people_is_told_what_the_first_did(engine, scenes, as_operator):
    run = scenes.invoices(3, INV_2="refused", INV_3="refused")
    second, address = client_of(engine.user("second", "operator")), url("action", run.pk, "retry")
    form = hidden(second.get(address)) | {"reason": "My own words."}
    take(as_operator, url("action", run.pk, "skip") + "?item=INV-2")

    response = second.post(address, form)

    assert response.status_code == 409
    assert "The last to act was operator" in words(response)
    assert "Skips the item INV-2" in words(response)
    assert "My own words." in response.text
    assert second.post(address, form | hidden(response)).status_code == 302


def test_a_form_without_its_token_reason_or_csrf_token_is_refused(engine, scenes, as_operator):
    run = refused(scenes)
    address = url("action", run.pk, "terminate")
    token = hidden(as_operator.get(address))["token"]
    strict = client_of(engine.operator, enforce_csrf_checks=True)

    assert as_operator.post(address, {"reason": "Done."}).status_code == 409
    assert as_operator.post(address, {"token": token, "reason": " "}).status_code == 400
    assert strict.post(address, {"token": token, "reason": "Done."}).status_code == 403
    assert engine.reload(run).ended_at is None


def test_one_of_several_targets_is_chosen_first(engine, scenes, as_operator):
    run = scenes.invoices(3, INV_2="held", INV_3="held")
    address = url("action", run.pk, "skip")

    assert f'href="{address}?item=INV-3"' in as_operator.get(address).text
    take(as_operator, f"{address}?item=INV-3")

    assert Item.objects.get(skipped_by="operator").key == "INV-3"


def test_changing_a_rule_as_an_input_shows_the_higher_tier_first(engine, scenes, as_operator):
    run = refused(scenes)
    address = url("action", run.pk, "replace_input")
    form = hidden(as_operator.get(address)) | INPUT | {"input-limit": "5", "reason": "Agreed."}

    text = words(as_operator.post(address, form))

    assert all(part in text for part in ("Tier 3", "from 1000 to 5", "Ask for approval"))
    assert not Approval.objects.exists()


def test_a_budget_is_changed_without_touching_the_rules(engine, scenes, as_operator):
    run = refused(scenes)
    typed = {"input-limit": "1000", "input-calls": "900"}
    take(as_operator, url("action", run.pk, "change_rule"), **typed)

    assert service.request_of(Approval.objects.get()).input == {"calls": "900"}
    decisions.approve(Approval.objects.get().pk, engine.reviewer)
    assert Budget.objects.get().limit == "900"


def test_a_replay_starts_at_the_chosen_checkpoint(scenes, as_operator):
    address = url("action", refused(scenes).pk, "replay")
    assert '<option value="Check">' in as_operator.get(address).text

    take(as_operator, f"{address}?step=Check")

    redone = Checkpoint.objects.exclude(superseded_at=None)
    assert {step.name for step in redone} == {"Check"}


def test_an_answer_is_checked_field_by_field_and_arrives_typed(engine, scenes, as_operator):
    run = scenes.start("question")
    address = url("action", run.pk, "answer")

    wrong, _ = take(as_operator, address, **SHIPPING | {"result-parcels": "0"})
    assert (wrong.status_code, "less than the minimum of 1" in words(wrong)) == (400, True)
    take(as_operator, address, **SHIPPING)

    answer = {"carrier": "post", "parcels": 2, "day": "2030-01-31", "insured": False}
    assert readable(engine.settle(run).result) == answer | {"remark": None}


def test_an_action_that_is_not_available_says_why(scenes, as_operator):
    run = lost(scenes)
    why = service.options(run, Request())["retry"].why_not

    assert why in words(as_operator.get(url("action", run.pk, "retry")))
    assert why in words(as_operator.get(url("run", run.pk)))
    assert as_operator.get(url("action", run.pk, "explode")).status_code == 404
    assert as_operator.get(url("action", run.pk, "skip") + "?item=%00").status_code == 400


def test_a_signal_is_sent_once_and_only_by_an_operator(engine, scenes, as_operator, as_viewer):
    run = scenes.start("signal")
    address = url("signal", run.pk)
    assert f"{address}?name=paid" in as_operator.get(url("run", run.pk)).text
    form = hidden(as_operator.get(address)) | {"name": "paid", "payload": '{"sum": 5}'}

    assert as_operator.get(address, form).status_code == 200
    assert as_viewer.post(address, form).status_code == 403
    assert "not valid JSON" in words(as_operator.post(address, form | {"payload": "{"}))
    assert as_operator.post(address, form).status_code == 302
    assert as_operator.post(address, form).status_code == 409
    assert readable(Signal.objects.get().data) == {"sum": 5}
