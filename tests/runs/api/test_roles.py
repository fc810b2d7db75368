"""A token cannot do what its user cannot."""

import pytest

from approvals.models import Approval, RoleGrant
from approvals.roles import grant
from ledger.models import AuditEvent
from runs.api.document import api
from tests.runs.api.world import Caller, problem

# Every operation: the role that it takes, and a request that would succeed.
OPERATIONS = {
    **dict.fromkeys(["show_run", "show_approval", "list_runs", "list_approvals"], ("viewer", None)),
    **dict.fromkeys(["list_items", "list_effects", "list_steps", "list_events"], ("viewer", None)),
    "follow_run": ("viewer", None),
    "start_run": ("operator", {"workflow": "bonus"}),
    "send_signal": ("operator", {"name": "go"}),
    "decide_approval": ("reviewer", {"decision": "approve"}),
    "recover_run": ("operator", {"action": "pause"}),
    "preview_recovery": ("viewer", {"action": "pause"}),
}


def paths():
    document = api.get_openapi_schema(path_prefix="/")
    return {
        operation["operationId"]: path
        for path, methods in document["paths"].items()
        for operation in methods.values()
    }


def test_the_table_above_covers_every_operation():
    assert paths().keys() == OPERATIONS.keys()


@pytest.mark.parametrize("scope", ["", "bonus", "payroll"])
@pytest.mark.parametrize("role", ["viewer", "operator", "reviewer", "admin"])
def test_each_operation_takes_its_role_for_the_run_s_workflow(world, role, scope):
    ids = {"run_id": world.run("bonus").pk, "approval_id": Approval.objects.get().pk}
    caller, where = Caller(world.user("caller")), paths()
    grant(caller.user, role, workflows=(scope,))

    for name, (needed, body) in OPERATIONS.items():
        path, events = where[name].format(**ids), AuditEvent.objects.count()
        response = caller.post(path, **body) if body else caller.get(path)
        if name in ("list_runs", "list_approvals"):
            assert (str(ids["run_id"]) in response.text) == (scope != "payroll"), name
        elif scope != "payroll" and needed in ("viewer", role):
            assert response.status_code < 300, response.text
        else:
            assert "role" in problem(response, 403), name
            assert AuditEvent.objects.count() == events


def test_without_a_token_or_a_role_nothing_answers(world, client):
    ids = {"run_id": world.run("bonus").pk, "approval_id": Approval.objects.get().pk}
    nobody = Caller(world.user("nobody"))
    client.force_login(world.operator)

    for name, pattern in paths().items():
        path, body = pattern.format(**ids), OPERATIONS[name][1]
        problem(nobody.post(path, **body) if body else nobody.get(path), 403)
        with_cookie = client.generic("POST" if body else "GET", f"/api/v1{path}")
        assert "Authorization" in problem(with_cookie, 401)


def test_a_role_that_is_taken_away_is_gone_from_the_token(operator):
    assert operator.post("/runs", workflow="add").status_code == 201
    RoleGrant.objects.filter(user=operator.user).delete()
    problem(operator.post("/runs", workflow="add"), 403)


def test_a_second_token_does_not_make_a_second_person(world):
    both = world.user("both", "operator", "reviewer")
    Caller(both).post("/runs", workflow="bonus")
    world.run("add")

    decided = Caller(both).post(
        f"/approvals/{Approval.objects.get().pk}/decide", decision="approve"
    )

    assert "different person" in problem(decided, 403)


def test_a_misspelt_name_reveals_no_workflow_beyond_the_role(world):
    caller = Caller(world.user("caller"))
    grant(caller.user, "operator", workflows=("add",))

    assert "payroll" not in problem(caller.post("/runs", workflow="payrol"), 403)
