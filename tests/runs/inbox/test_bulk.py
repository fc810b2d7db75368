import time

import pytest

from approvals.models import RoleGrant
from ledger.common import clock
from ledger.models import AuditEvent, Item
from runs import testing
from runs.bulk import execution, queue, selections
from runs.models import Bulk, BulkEntry
from runs.recovery import queries, service
from runs.recovery.options import Request
from tests.runs.inbox.reading import words

pytestmark = pytest.mark.both_databases


def taken():
    return AuditEvent.objects.filter(kind="action").count()


def test_all_that_match_are_previewed_then_recovered_with_a_receipt(desk):
    runs, (apart,) = desk.failing(1, 2), desk.failing(3, name="other")
    desk.runs("single", 4)
    desk.heal()

    bulk = desk.preview("retry", filter="workflow=single", back="/runs/?workflow=single")
    desk.work()
    preview = words(desk.operator.get(f"/bulk/{bulk.pk}/"))
    assert "Tier 1: 2 actions" in preview
    assert "Left out: 1 1 The run has ended." in preview
    assert taken() == 0
    assert "1 of 3 handled" in words(desk.confirm(bulk, reason=""))
    desk.work()

    assert desk.states([*runs, apart]) == ["recovered", "recovered", "blocked"]
    receipt = desk.operator.get(f"/bulk/{bulk.pk}/", headers={"HX-Request": "true"})
    assert receipt.status_code == 286
    assert "1 left out, 2 done" in words(receipt)
    assert 'href="/runs/?workflow=single"' in receipt.content.decode()
    assert "confirmed already" in words(desk.confirm(bulk))
    desk.work()
    assert (taken(), sorted(desk.posted)) == (2, ["1", "2", "4"])
    assert "1 left out, 2 done" in words(desk.reviewer.get("/bulk/"))


def test_the_facts_split_a_selection_by_tier_and_an_unticked_tier_is_left_out(desk):
    runs = desk.failing(1) + desk.in_doubt(2) + desk.failing(3)

    bulk = desk.preview("restart", run=[run.pk for run in runs[:2]])

    page = words(desk.operator.get(f"/bulk/{bulk.pk}/"))
    assert "Tier 2: 1 action" in page
    assert "Tier 3: 1 action" in page
    assert "need a reason" in words(desk.confirm(bulk, reason=" "))
    assert "Its tier was not ticked." in words(desk.confirm(bulk, tier=[2]))
    desk.work()
    assert desk.states(runs) == ["failed_closed", "blocked", "blocked"]


def test_a_run_that_changed_after_the_preview_is_left_alone(desk, engine):
    (by_hand, untouched), (by_itself,) = desk.failing(1, 2), desk.runs("guarded", 3)
    bulk = desk.preview("terminate")
    service.recover(by_hand.pk, Request("retry"), engine.operator)
    desk.operator.post("/credential/", {"name": "accounts-token", "value": "renewed-value"})
    Bulk.objects.exclude(pk=bulk.pk).delete()  # so that only the sweep resumes it
    desk.broken.add("3")
    desk.work()

    desk.confirm(bulk)
    desk.work()

    assert desk.states([by_hand, untouched, by_itself]) == ["blocked", "failed_closed", "blocked"]
    assert "changed since you looked" in bulk.entries.get(run=by_hand).outcome
    assert "no longer stopped as it was" in bulk.entries.get(run=by_itself).outcome


def test_roles_are_checked_at_the_preview_and_again_at_each_action(desk):
    (own,), (seen,) = desk.failing(1), desk.failing(2, name="other")
    hidden = desk.batch([1])
    limited = desk.person("limited", "operator", only="single")
    grant = RoleGrant.objects.get(user__username="limited")
    RoleGrant.objects.create(user=grant.user, role="viewer", workflow="other")

    bulk = desk.preview("retry", client=limited, run=[own.pk, seen.pk, hidden.pk])
    assert dict(bulk.entries.values_list("run", "state")) == {own.pk: "ready", seen.pk: "left_out"}
    assert desk.confirm(bulk).status_code == 404  # a preview is its maker's alone
    desk.confirm(bulk, limited)
    grant.delete()
    desk.work()

    assert "takes the operator role" in bulk.entries.get(run=own).outcome
    assert taken() == 0
    outsider = desk.person("outsider", "operator", only="batch")
    assert outsider.get(f"/bulk/{bulk.pk}/").status_code == 404


def test_no_bulk_route_acts_on_get_or_for_a_viewer(desk):
    desk.broken.add("1")
    run, viewer = desk.batch([1]), desk.person("viewer", "viewer")
    bulk = desk.preview("retry")
    urls = ["/bulk/new/", f"/runs/{run.pk}/ledger/bulk/"]
    urls += [f"/bulk/{bulk.pk}/{step}/" for step in ("confirm", "stop", "decide")]

    for url in urls:
        assert (desk.reviewer if "decide" in url else desk.operator).get(url).status_code == 405
        assert viewer.post(url, {"action": "retry", "scope": "all"}).status_code == 403
    assert list(Bulk.objects.values_list("confirmed_at", flat=True)) == [None]


def test_a_bad_selection_leads_back_to_the_list_with_its_cause(desk, monkeypatch):
    desk.failing(1, 2)
    monkeypatch.setattr(selections, "MAX_RUNS", 1)

    for form, cause in [
        ({}, "Tick at least one run"),
        ({"run": "x"}, "no run's id"),
        ({"scope": "all", "action": "answer"}, "no bulk action here"),
        ({"scope": "all", "filter": "state=paused"}, "No run is selected"),
        ({"scope": "all"}, "at most 1 runs"),
    ]:
        form = {"action": "retry", "back": "/runs/?state=blocked", **form}  # noqa: PLW2901
        response = desk.operator.post("/bulk/new/", form, follow=True)
        assert cause in words(response)
        assert response.redirect_chain == [("/runs/?state=blocked", 302)]
    assert desk.operator.post("/bulk/new/", {"back": "//elsewhere.example/"}).url == "/"
    assert not Bulk.objects.exists()


def test_the_rest_can_be_stopped_and_an_old_preview_cannot_be_confirmed(desk):
    desk.failing(1, 2)
    bulk, old = desk.preview("retry"), desk.preview("retry")
    desk.confirm(bulk)

    desk.operator.post(f"/bulk/{bulk.pk}/stop/")
    again = desk.operator.post(f"/bulk/{bulk.pk}/stop/", follow=True)
    clock.move(3601)

    assert "nothing left to stop" in words(again)
    assert "over an hour old" in words(desk.confirm(old))
    clock.move(86400)
    desk.work()
    assert (taken(), list(Bulk.objects.all())) == (0, [bulk])


def test_an_action_and_its_entry_commit_together(desk, monkeypatch):
    runs = desk.failing(1, 2)
    desk.heal()
    desk.confirm(desk.preview("retry"))
    end = execution.end

    def fail_to_mark_the_first(entry, state, outcome):
        if entry.run_id == runs[0].pk and state == "done":
            raise RuntimeError
        end(entry, state, outcome)

    monkeypatch.setattr(execution, "end", fail_to_mark_the_first)
    desk.work()

    assert desk.states(runs) == ["blocked", "recovered"]
    assert "changed nothing" in BulkEntry.objects.get(run=runs[0]).outcome
    assert taken() == 1


def test_items_are_recovered_together_and_the_preview_names_those_left_out(desk, monkeypatch):
    monkeypatch.setattr(selections, "ITEMS_AT_ONCE", 2)
    desk.broken.update("123")
    desk.silent.add("4")
    run = desk.batch(range(1, 7))
    desk.heal()

    bulk = desk.preview("retry", f"/runs/{run.pk}/ledger/bulk/")
    page = words(desk.operator.get(f"/bulk/{bulk.pk}/"))
    desk.confirm(bulk)
    desk.work()

    assert "Tier 1: 3 items" in page
    assert "2 The item is completed." in page
    assert "1 A write may have happened." in page
    assert sorted(desk.posted) == list("123456")
    assert list(Item.objects.exclude(state="completed").values_list("key", flat=True)) == ["4"]


def test_only_the_ticked_items_are_skipped(desk):
    desk.held.update("123")
    run = desk.batch([1, 2, 3])
    ticked = list(Item.objects.filter(key__in="13").values_list("pk", flat=True))

    desk.confirm(desk.preview("skip", f"/runs/{run.pk}/ledger/bulk/", item=ticked))
    desk.work()

    states = Item.objects.order_by("key").values_list("state", flat=True)
    assert list(states) == ["skipped", "pending", "skipped"]


def test_a_skip_for_one_cause_takes_all_its_items_and_no_others(desk, monkeypatch):
    monkeypatch.setattr(queries, "SAMPLE", 2)
    desk.held.update("123")
    desk.broken.add("4")
    desk.batch([1, 2, 3, 4])

    desk.confirm(desk.preview("skip", filter="cause=held"))
    desk.work()

    states = Item.objects.order_by("key").values_list("state", flat=True)
    assert list(states) == ["skipped"] * 3 + ["failed"]


def test_each_run_can_get_its_own_recommended_action_or_a_new_owner(desk, engine):
    runs = desk.failing(1) + desk.in_doubt(2) + desk.runs("single", 3)
    desk.heal()

    desk.confirm(desk.preview("take", filter="needs=person"))
    bulk = desk.preview("recommended")
    desk.confirm(bulk)
    queue.work_off()

    assert [engine.reload(run).owner for run in runs] == [engine.operator] * 2 + [None]
    assert bulk.entries.get(run=runs[0]).action == "retry"
    assert "needs a value of its own" in bulk.entries.get(run=runs[1]).outcome
    assert "Nothing is recommended" in bulk.entries.get(run=runs[2]).outcome


def test_work_in_a_test_returns_only_when_a_slow_bulk_action_is_done(desk, monkeypatch):
    runs = desk.failing(1, 2)
    desk.heal()
    desk.confirm(desk.preview("retry"))
    work_off = queue.work_off
    monkeypatch.setattr(queue.background, "_work", lambda: (time.sleep(0.3), work_off()))

    testing.work()

    assert (desk.states(runs), sorted(desk.posted)) == (["recovered"] * 2, ["1", "2"])
