"""The operations. Each returns a finished response: pydantic would refuse text that a run may
rightly hold, such as half a character. The declared shapes are for the OpenAPI document."""

from uuid import UUID

from django.http import HttpResponseBase, JsonResponse
from django.urls import register_converter, reverse
from django.urls.converters import StringConverter
from ninja import Header, Query, Router

from runs.api import following, requests
from runs.api.authentication import ApiRequest
from runs.client import commands, queries, records, schema
from runs.client.references import run_for
from runs.handoff.schema import Handoff, RunBrief
from runs.starting import MAX_KEY


class _IdOrKey(StringConverter):
    regex = "key:.+|[^/]+"


register_converter(_IdOrKey, "runsconsole_run")
router = Router()


@router.post("/runs", response={201: RunBrief}, url_name="runs")
def start_run(
    request: ApiRequest,
    body: requests.StartRequest,
    key: str = Header("", alias="Idempotency-Key", max_length=MAX_KEY),  # type: ignore[type-arg]
) -> JsonResponse:
    """The same Idempotency-Key and input give the same run; with another input it is refused."""
    options = body.model_dump(include={"goal", "auto", "priority", "deadline"})
    run = commands.start(body.workflow, body.input, key=key, user=request.auth, **options)
    location = reverse("runsconsole:api:run", kwargs={"run_id": run["id"]})
    return JsonResponse(run, status=201, headers={"Location": location})


@router.get("/runs", response=schema.RunPage, url_name="runs")
def list_runs(request: ApiRequest, query: Query[requests.RunQuery]) -> JsonResponse:
    """The runs that the token's user may see, newest first."""
    return JsonResponse(queries.list_runs(user=request.auth, **query.checked(request)))


@router.get("/runs/{runsconsole_run:run_id}/ledger", response=schema.ItemPage)
def list_items(
    request: ApiRequest, run_id: requests.RunRef, query: Query[requests.ItemQuery]
) -> JsonResponse:
    """The items in input order, with the counts of the whole run."""
    return JsonResponse(records.ledger(run_id, user=request.auth, **query.checked(request)))


@router.get("/runs/{runsconsole_run:run_id}/effects", response=schema.EffectPage)
def list_effects(
    request: ApiRequest, run_id: requests.RunRef, query: Query[requests.EffectQuery]
) -> JsonResponse:
    """The writes to the outside world, and what is known of each."""
    return JsonResponse(records.effects(run_id, user=request.auth, **query.checked(request)))


@router.get("/runs/{runsconsole_run:run_id}/steps", response=schema.StepPage)
def list_steps(
    request: ApiRequest, run_id: requests.RunRef, query: Query[requests.PageQuery]
) -> JsonResponse:
    """The checkpoints that stand, oldest first."""
    return JsonResponse(records.steps(run_id, user=request.auth, **query.checked(request)))


@router.get("/runs/{runsconsole_run:run_id}/events", response=schema.EventPage)
def list_events(
    request: ApiRequest, run_id: requests.RunRef, query: Query[requests.PageQuery]
) -> JsonResponse:
    """The audit trail, oldest first."""
    return JsonResponse(records.events(run_id, user=request.auth, **query.checked(request)))


@router.get("/runs/{runsconsole_run:run_id}/stream", openapi_extra=following.DOCUMENTED)
def follow_run(
    request: ApiRequest,
    run_id: requests.RunRef,
    query: Query[requests.StreamQuery],
    last: int = Header(0, alias="Last-Event-ID", ge=0, le=requests.MAX_ID),  # type: ignore[type-arg]
) -> HttpResponseBase:
    """What the run's agents write, as server-sent events. Reconnect until `end` or a 204."""
    after = max(last, query.checked(request)["after"])
    return following.respond(request, run_for(run_id, request.auth), after)


@router.post("/runs/{runsconsole_run:run_id}/signals", response={202: RunBrief})
def send_signal(
    request: ApiRequest, run_id: requests.RunRef, body: requests.SignalRequest
) -> JsonResponse:
    """The signal is kept until a wait of its name takes it. One with a known `id` is dropped."""
    return JsonResponse(
        commands.signal(run_id, body.name, body.data, id=body.id, user=request.auth), status=202
    )


@router.post("/runs/{runsconsole_run:run_id}/preview", response=schema.Preview)
def preview_recovery(
    request: ApiRequest, run_id: requests.RunRef, body: requests.PreviewRequest
) -> JsonResponse:
    """What an action would keep, redo and lose, or why it is not possible. Nothing changes."""
    return JsonResponse(commands.preview(run_id, user=request.auth, **dict(body)))


@router.post(
    "/runs/{runsconsole_run:run_id}/recover", response={200: schema.Receipt, 202: schema.Receipt}
)
def recover_run(
    request: ApiRequest, run_id: requests.RunRef, body: requests.RecoveryRequest
) -> JsonResponse:
    """Take an action (200) or, at tier 3, ask a reviewer for it (202)."""
    given = {name: getattr(body, name) for name in body.model_fields_set}
    receipt = commands.recover(run_id, user=request.auth, **given)
    return JsonResponse(receipt, status=202 if receipt["approval"] else 200)


# After the addresses below it, since a start key may hold a slash.
@router.get("/runs/{runsconsole_run:run_id}", response=Handoff, url_name="run")
def show_run(request: ApiRequest, run_id: requests.RunRef) -> JsonResponse:
    """The hand-off: where the run stands, what is done, and what is safe next."""
    return JsonResponse(queries.show(run_id, user=request.auth))


@router.get("/approvals", response=schema.ApprovalPage)
def list_approvals(request: ApiRequest, query: Query[requests.ApprovalQuery]) -> JsonResponse:
    """The pending requests, oldest first, unless `state` says otherwise."""
    return JsonResponse(queries.approvals(user=request.auth, **query.checked(request)))


@router.get("/approvals/{approval_id}", response=schema.RunApproval)
def show_approval(request: ApiRequest, approval_id: UUID) -> JsonResponse:
    """One request, with the exact terms that an approval would cover."""
    return JsonResponse(queries.approval(approval_id, user=request.auth))


@router.post("/approvals/{approval_id}/decide", response=schema.RunApproval)
def decide_approval(
    request: ApiRequest, approval_id: UUID, body: requests.DecisionRequest
) -> JsonResponse:
    """Approve, reject, send back or revoke. Nobody decides their own request."""
    return JsonResponse(commands.decide(approval_id, user=request.auth, **dict(body)))
