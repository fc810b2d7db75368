"""What requests may hold. A name that is not here is refused, as it is probably a misspelling."""

from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

from django.http import HttpRequest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from approvals.models import Approval
from ledger.models import Effect, Item
from ledger.paths import MAX_NAME
from runs.api.problems import Problem
from runs.authoring.workflows import MAX_PRIORITY
from runs.client.commands import Decision
from runs.models.causes import Cause
from runs.models.states import State
from runs.recovery.actions import ACTIONS
from runs.recovery.service import MAX_ITEMS, MAX_REASON
from runs.search.filters import MAX_TEXT, NEEDS
from runs.search.pagination import MAX_SIZE, SIZE
from runs.starting import AUTO_ACTIONS, MAX_DEADLINE_SECONDS

if TYPE_CHECKING:
    Action = str
    Auto = str
    RunState = str
    ItemState = str
    EffectState = str
    ApprovalState = str
    AnyCause = str
    Needs = str
else:
    Action, Auto = Literal[*ACTIONS], Literal[*AUTO_ACTIONS]
    RunState, ItemState, EffectState, ApprovalState, AnyCause, Needs = (
        Literal["", *(str(value) for value in values)]
        for values in (State, Item.State, Effect.State, Approval.State, Cause, NEEDS)
    )


def _whole(value: Any) -> Any:
    """To JSON Schema, 1.0 is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


MAX_ID = 2**53
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Reason = Annotated[str, Field(max_length=MAX_REASON)]
Priority = Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY), BeforeValidator(_whole)]
Seconds = Annotated[float, Field(gt=0, le=MAX_DEADLINE_SECONDS)]
RunRef = UUID | Annotated[str, Field(pattern="^key:.", description="key: and its start key.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class StartRequest(Body):
    workflow: str = Field(min_length=1, max_length=100)
    input: dict[str, Any] = Field({}, description="The workflow's keyword arguments.")
    goal: str = Field("", max_length=1000)
    auto: list[Auto] = Field(list(AUTO_ACTIONS), description="What the engine may do unasked.")
    priority: Priority | None = None
    deadline: Seconds | None = Field(None, description="In seconds from now.")


class SignalRequest(Body):
    name: str = Field(min_length=1, max_length=MAX_NAME)
    data: Any = None
    id: str | None = Field(None, max_length=MAX_NAME, description="A repeat with it is dropped.")


class PreviewRequest(Body):
    action: Action
    step: str = Field("", description="The name of a call. By default, the one that blocks.")
    items: list[str] = Field([], max_length=MAX_ITEMS, description="By default, all that fit.")


class RecoveryRequest(PreviewRequest):
    reason: Reason = Field("", description="Needed at tiers 2 and 3.")
    input: dict[str, Any] | None = Field(None, description="Inputs, rules or budgets to change.")
    result: Any = Field(None, description="A write's result, a step's, or an answer.")
    token: str = Field("", description="A preview's. If the run has changed since, it is refused.")


class DecisionRequest(Body):
    decision: Decision
    reason: Reason = Field("", description="Needed to reject and to send back.")
    code: str = Field("", max_length=20, description="Of a second factor, if one is required.")


class Parameters(BaseModel):
    def checked(self, request: HttpRequest) -> dict[str, Any]:
        known = type(self).model_fields
        for name, values in request.GET.lists():
            if name not in known:
                raise Problem(400, f"{name[:80]!r} is no parameter. There are: {', '.join(known)}.")
            if len(values) > 1:
                raise Problem(400, f"Give {name} once.")
        return self.model_dump()


class PageQuery(Parameters):
    after: Text = Field("", description="The `next` of the page before.")
    limit: int = Field(SIZE, ge=1, le=MAX_SIZE)


class StreamQuery(Parameters):
    after: int = Field(0, ge=0, le=MAX_ID, description="The id of the last event that you have.")


class RunQuery(PageQuery):
    q: Text = Field("", description="An id, a key, a once name, or text in a title, goal or input.")
    state: RunState = ""
    workflow: Text = ""
    cause: AnyCause = ""
    subject: Text | None = Field(None, description="What the cause is about.")
    needs: Needs = ""
    owner: Text = Field("", description="A user's name, @me or @nobody.")
    since: Text = Field("", description="A date, a time, or an age such as 24h.")
    until: Text = ""
    input: Text = Field("", description="Text in the input.")
    item: Text = Field("", description="An item's key.")
    key: Text = Field("", description="A start key, or a write's idempotency key.")


class ItemQuery(PageQuery):
    state: ItemState = ""
    cause: AnyCause = ""
    q: Text = Field("", description="Part of an item's key.")


class EffectQuery(PageQuery):
    state: EffectState = ""
    cause: AnyCause = ""
    q: Text = Field("", description="An idempotency key, or part of an item's key.")


class ApprovalQuery(PageQuery):
    state: ApprovalState = Field("pending", description="Empty for all.")
    run: Text = Field("", description="A run's id, or key: and its start key.")
