"""The types of `Blocker.detail`. Each cause names the one that its stops have."""

from typing import Any, Literal, NotRequired, TypedDict

Fit = Literal["arguments", "item", "effect"]
"""What a call has in common with a write: effect and arguments, effect and item, or less."""


class TwinDetail(TypedDict):
    key: str
    ledger: int
    name: str
    fit: Fit
    as_of: NotRequired[float]  # in a family, when the pass began that found the write free


class CallDetail(TypedDict):
    """A call that a stop is about."""

    scope: str
    path: str
    name: str
    item_key: str
    digest: str
    label: NotRequired[str]
    source: NotRequired[str]
    variant: NotRequired[str]
    twin: NotRequired[TwinDetail]  # the write that it may adopt
    repeats: NotRequired[bool]  # a write like it stands, so to send it needs a reviewer
    can_make: NotRequired[bool]  # it is missing from a finished item, which can be entered again


class Detail(TypedDict, total=False):
    """What any stop can have."""

    calls: list[CallDetail]
    supplied: Any  # the value that a person gave in the call's place, perhaps encrypted
    supplied_by: str
    marked: bool  # such a value must be encrypted
    anew: list[str]  # the paths of the failures and undos that a retry sets aside
    saga: bool  # one of those is a saga, which a retry does anew


class Failure(Detail, total=False):
    is_step: bool  # a person may give its result
    has_default: bool
    undoing: str  # the key of the write whose undo this is
    child: str


class Timeout(Detail, total=False):
    timed_out: str  # the path of the wait


class Wait(Detail, total=False):
    signals: list[str]  # if it takes the first of several


class Parent(Detail, total=False):
    depth: int  # how many runs above this one the run that it waits for is


class Credential(Detail, total=False):
    unusable: str  # the fingerprint of the value that was refused
    resumes_itself: bool


_Request = TypedDict("_Request", {"approval": str, "for": str}, total=False)


class Decision(Detail, _Request):
    """The id of the request, and the digest of the arguments that it is for."""

    catches: NotRequired[bool]  # a rejection goes to the workflow, and not to an operator
    stops: NotRequired[bool]  # the reviewer chose that the run stops all the same


class Question(Detail, total=False):
    schema: dict[str, Any]
    answer_refused: bool


class Drift(Detail, total=False):
    changes: list[dict[str, str]]
    stale: list[str]
    stale_count: int
    change_count: int


class Doubt(Detail, total=False):
    key: str
    changed: bool  # the call now has other arguments or another effect
    to_undo: bool  # it is looked up only to be undone, and is never sent again
    paragraphs: list[str]  # the message, with the receiver's own words set apart


class Misfit(Failure, total=False):
    key: str  # of the write that is recorded in the call's place
    now: str  # the digest of the call's arguments
    terms: list[list[str]]
    changes: list[dict[str, str]]
    displaced: bool  # the code makes that write elsewhere, so this call is a new one
    is_child: bool
    takes_input: bool  # the child is open, so a replay can hand it the new input
    orphans: list[str]  # the keys of the writes that the code has to reach
    names: list[str]  # the first of those, in words
    doubts: list[str]  # the keys of those, and of twins, whose outcome is unknown
    name: str  # the `once` name
    asks_result: bool


class AnyDetail(Timeout, Wait, Parent, Credential, Decision, Question, Drift, Doubt, Misfit):
    """For code that reads stops of several causes."""
