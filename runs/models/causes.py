"""Why a run or an item can stop. Each cause is one record, with all that follows from it."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Self

from django.db import models

from ledger.models import details


class NextAction(models.TextChoices):
    SAFE_TO_RETRY = "safe_to_retry", "Safe to retry"
    NEEDS_APPROVAL = "needs_approval", "Needs approval"
    SOURCE_CHANGED = "source_changed", "Source changed"
    MANUAL_FIX_REQUIRED = "manual_fix_required", "Manual fix required"


class Trait(Flag):
    """How the engine and recovery treat a cause."""

    NONE = 0
    RESUMABLE = auto()  # A resume may end it.
    RETRYABLE = auto()  # So may a retry.
    FAILURE = auto()  # Retryable. Its item counts as failed, and not as pending.
    UNKNOWN = auto()  # A write may have happened.
    LISTS_CALLS = auto()  # Its blocker can list calls, which one action then covers together.
    MISFIT = auto()  # Lists calls, and is resumable: other code may fit the run's record.
    ANOTHER_WRITE = auto()  # The write that is recorded in the call's place is not the call's.
    HOLDS_BACK = auto()  # A recorded write holds back new ones, which `override` lets go.
    GAP = auto()  # `skip` ends it by leaving calls unmade.
    LACKING = auto()  # A gap that `catch_up` can fill instead.
    QUIET = auto()  # It sends no notice that the run needs a person.


@dataclass(frozen=True)
class Wording:
    """What the inbox says of a group of runs, and the actions that it offers."""

    predicate: str
    """Follows "3 runs". A word written as one|many takes the form that fits."""
    advice: str
    actions: tuple[str, ...] = ()
    """The bulk actions that are offered, the obvious one first."""
    is_error: bool = False
    on_its_page: str = ""
    """An action that needs a value for each run, and so is offered to a group of one."""
    without_skip: str = ""
    """Stands in for advice that names a skip, where the stop cannot be skipped."""


@dataclass(frozen=True)
class CauseInfo:
    value: str
    """It is stored, so it never changes."""
    label: str
    inbox: Wording | None = None
    detail: type = details.Detail
    traits: Trait = Trait.NONE
    next_action: NextAction = NextAction.MANUAL_FIX_REQUIRED
    recommended: tuple[str, ...] = ()
    """The first of these actions that is legal is recommended; failing that, retry or resume."""
    first: str = ""
    """What to see to before that action can end the stop, in the imperative."""
    remedies: tuple[str, ...] = ()
    """The buttons beside its blocker. A stuck one with none gets retry and skip."""
    ended_by: str = ""
    """Who or what ends it, if that is not an operator, a reviewer or time."""


REVIEWER_DECIDES = "A reviewer decides. Nothing goes ahead until then."


class Cause(models.TextChoices):
    info: CauseInfo

    def __new__(cls, info: Any) -> Self:
        cause = str.__new__(cls, info.value)
        cause._value_, cause.info = info.value, info
        return cause

    @property
    def label(self) -> str:
        return self.info.label

    # These end by themselves.
    BACKOFF = CauseInfo("backoff", "Backing off", detail=details.Failure, remedies=("retry",))
    SETTLING = CauseInfo("settling", "Finding out whether a write happened", detail=details.Doubt)
    TIMER = CauseInfo("timer", "Waiting for a timer")
    SIGNAL = CauseInfo(
        "signal",
        "Waiting for a signal",
        detail=details.Wait,
        ended_by="Whoever sends the signal: another system, or an operator.",
    )
    CHILD = CauseInfo(
        "child",
        "Waiting for a child run",
        detail=details.Failure,
        ended_by="It goes on by itself when the child run ends.",
    )
    PARENT = CauseInfo(
        "parent",
        "Waiting for its parent run",
        detail=details.Parent,
        ended_by="It goes on by itself once that run has got past its own stop.",
    )
    TURN = CauseInfo("turn", "Waiting for its turn")
    RATE = CauseInfo("rate", "Held back by a rate limit")
    NAME_HELD = CauseInfo(
        "name_held",
        "Waiting for another write of the same thing",
        ended_by="It goes on by itself once the other write is settled.",
    )
    # These wait for a reviewer.
    APPROVAL = CauseInfo(
        "approval",
        "Waiting for approval",
        Wording("waits|wait for approval of {}", REVIEWER_DECIDES),
        detail=details.Decision,
        traits=Trait.QUIET,
        next_action=NextAction.NEEDS_APPROVAL,
    )
    REVIEW = CauseInfo(
        "review",
        "Waiting for a review",
        Wording("waits|wait for a review of {}", REVIEWER_DECIDES),
        detail=details.Decision,
        traits=Trait.QUIET,
        next_action=NextAction.NEEDS_APPROVAL,
    )
    # These need an operator.
    PAUSED = CauseInfo(
        "paused",
        "Paused",
        Wording("is|are paused", "A person stopped the work at a checkpoint.", ("resume",)),
        traits=Trait.QUIET,
        next_action=NextAction.SAFE_TO_RETRY,
    )
    QUESTION = CauseInfo(
        "question",
        "Waiting for an answer",
        Wording(
            "waits|wait for an answer to {}",
            "The workflow asked a question. Each run gets its own answer.",
            on_its_page="answer",
        ),
        detail=details.Question,
        recommended=("answer",),
        remedies=("answer", "skip"),
    )
    CRASHED = CauseInfo(
        "crashed",
        "Its worker stopped",
        Wording(
            "lost its|their worker",
            "All recorded work is kept. A resume goes on from the last checkpoint.",
            ("resume",),
        ),
        traits=Trait.RETRYABLE,
        next_action=NextAction.SAFE_TO_RETRY,
        recommended=("resume",),
    )
    UNAVAILABLE = CauseInfo(
        "unavailable",
        "A service kept failing",
        Wording(
            "gave up on {}, as a service kept failing",
            "Once the service is back, it is safe to retry.",
            ("retry",),
            is_error=True,
        ),
        detail=details.Failure,
        traits=Trait.FAILURE,
        next_action=NextAction.SAFE_TO_RETRY,
        first="Wait until the service is back",
    )
    ERROR = CauseInfo(
        "error",
        "An error",
        Wording(
            "met an error in {}", "Mend the cause, then retry.", ("retry", "skip"), is_error=True
        ),
        detail=details.Failure,
        traits=Trait.FAILURE,
        first="Mend the cause",
    )
    HELD = CauseInfo(
        "held",
        "Held for a person",
        Wording(
            "holds|hold work for a person",
            "The workflow would not guess. Read each reason, then skip or retry.",
            ("skip", "retry"),
            without_skip="The workflow would not guess. See to each reason, then retry.",
        ),
        detail=details.Failure,
        traits=Trait.RETRYABLE,
        recommended=("skip",),
        first="Read the reason and see to it",
    )
    REJECTED = CauseInfo(
        "rejected",
        "A write was refused",
        Wording(
            "had {} refused",
            "The receiver said no, so nothing was written. Mend the cause and retry, or skip.",
            ("retry", "skip"),
            is_error=True,
            without_skip="The receiver said no, so nothing was written. Mend the cause and retry.",
        ),
        traits=Trait.FAILURE,
        first="Mend the cause at the receiver",
    )
    KILLS_WORKER = CauseInfo(
        "kills_worker",
        "A step kills or hangs its worker",
        Wording(
            "killed or hung a worker in {}",
            "It happened twice in a row. Mend the step before you retry.",
            ("retry",),
            is_error=True,
        ),
        detail=details.Failure,
        traits=Trait.FAILURE,
        first="Have the step mended",
    )
    BREAKER = CauseInfo(
        "breaker",
        "Too many items failed in the same way",
        Wording(
            "stopped a batch, as too many items failed in the same way",
            "The other items were not tried. Mend the cause, then retry.",
            ("retry",),
            is_error=True,
        ),
        traits=Trait.RETRYABLE,
        first="Mend the cause",
    )
    TIMED_OUT = CauseInfo(
        "timed_out",
        "A signal did not come",
        Wording("gave up waiting for a signal", "A retry waits for the signal again.", ("retry",)),
        detail=details.Timeout,
        traits=Trait.RETRYABLE,
        next_action=NextAction.SAFE_TO_RETRY,
    )
    CHILD_FAILED = CauseInfo(
        "child_failed",
        "A child run failed",
        Wording(
            "lost the child run {}",
            "Look at the child run first. If it is restarted, its parent follows.",
            ("skip",),
            is_error=True,
        ),
        detail=details.Failure,
        traits=Trait.RESUMABLE,
        remedies=("skip",),
        first="Open the child run and restart it; this run follows",
    )
    CREDENTIAL = CauseInfo(
        "credential",
        "A credential is missing or expired",
        Wording(
            "waits|wait on the credential {}",
            "It is missing, has expired or was refused. With a new value, the work goes on.",
            ("resume",),
        ),
        detail=details.Credential,
        traits=Trait.RETRYABLE,
        recommended=("resume",),
        ended_by="Whoever can renew the credential.",
        first="Renew the credential",
    )
    BUDGET = CauseInfo(
        "budget",
        "A budget is used up",
        Wording("has|have used up the budget {}", "A higher limit takes a reviewer."),
        next_action=NextAction.NEEDS_APPROVAL,
        recommended=("change_rule",),
        remedies=("change_rule", "skip"),
    )
    DRIFT = CauseInfo(
        "drift",
        "An assumption changed",
        Wording(
            "found that a source has changed",
            "Refresh to redo what rests on it, or keep the recorded source.",
            ("refresh", "keep_frozen"),
        ),
        detail=details.Drift,
        traits=Trait.RESUMABLE,
        next_action=NextAction.SOURCE_CHANGED,
        recommended=("refresh",),
        remedies=("refresh", "keep_frozen"),
    )
    UNKNOWN_EFFECT = CauseInfo(
        "unknown_effect",
        "A write may have happened",
        Wording(
            "does|do not know whether {} happened",
            "No reply was recorded, and nothing is sent again blindly. A lookup writes nothing.",
            ("verify", "repeat_effect"),
        ),
        detail=details.Doubt,
        traits=Trait.UNKNOWN,
        recommended=("verify", "confirm_effect"),
        remedies=("verify", "confirm_effect", "repeat_effect", "skip"),
    )
    UNPROVEN_ABSENT = CauseInfo(
        "unproven_absent",
        "A write may still land",
        Wording(
            "cannot rule out that {} still lands",
            "The lookup found nothing, but the attempt may still be on its way.",
            ("verify", "repeat_effect"),
        ),
        detail=details.Doubt,
        traits=Trait.UNKNOWN,
        next_action=NextAction.NEEDS_APPROVAL,
        recommended=("verify",),
        remedies=("verify", "confirm_effect", "repeat_effect", "skip"),
        first="End the worker that was about to send it",
    )
    BLIND_LOOKUP = CauseInfo(
        "blind_lookup",
        "A lookup cannot see earlier writes",
        Wording(
            "cannot trust the lookup of {}",
            "It does not even find writes that did happen. Mend it and look again, or check at "
            "the receiver yourself.",
            ("verify", "repeat_effect"),
        ),
        detail=details.Doubt,
        traits=Trait.UNKNOWN,
        recommended=("verify",),
        remedies=("verify", "confirm_effect", "repeat_effect", "skip"),
        first="Have the lookup mended",
    )
    LOST_RESULT = CauseInfo(
        "lost_result",
        "A write's result could not be stored",
        Wording(
            "could not store the result of {}",
            "The write happened. Confirm it on each run's page.",
            on_its_page="confirm_effect",
        ),
        detail=details.Doubt,
        traits=Trait.RESUMABLE,
        recommended=("confirm_effect",),
        remedies=("confirm_effect", "skip"),
    )
    CHANGED_CALL = CauseInfo(
        "changed_call",
        "A call differs from its record",
        Wording(
            "has|have a record of {} that no longer fits the call",
            "A replay redoes the read-only steps from there on.",
            ("replay",),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT,
        recommended=("replay",),
        remedies=("adopt", "replay", "override"),
    )
    CHANGED_EFFECT = CauseInfo(
        "changed_effect",
        "A write was made with other arguments",
        Wording(
            "already made {} with other arguments",
            "Keep the first write, or make a second. Either takes a reviewer.",
            ("override", "repeat_effect"),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.ANOTHER_WRITE,
        next_action=NextAction.NEEDS_APPROVAL,
        recommended=("override",),
        remedies=("adopt", "override", "repeat_effect"),
    )
    UNREACHED = CauseInfo(
        "unreached",
        "Recorded writes are no longer reached",
        Wording(
            "has|have writes that the code no longer reaches",
            "Adopt a write that has only moved, or ask to go on without it. A worker whose code "
            "reaches it again goes on by itself.",
            ("recommended", "resume"),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.HOLDS_BACK,
        recommended=("override",),
        remedies=("adopt", "override", "resume", "skip"),
    )
    OTHER_EFFECT = CauseInfo(
        "other_effect",
        "A write was made by another effect",
        Wording(
            "already made {}, and now calls|call another effect in its place",
            "Adopt the first write, which sends nothing, or ask for a second.",
            ("adopt", "repeat_effect"),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.ANOTHER_WRITE,
        recommended=("adopt", "repeat_effect"),
        remedies=("adopt", "repeat_effect"),
    )
    TWIN = CauseInfo(
        "twin",
        "A write looks like one already made",
        Wording(
            "was|were about to make {} a second time",
            "Adopt the write that stands, which sends nothing. A second one takes a reviewer.",
            ("adopt", "override"),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.HOLDS_BACK,
        recommended=("override",),
        remedies=("adopt", "override", "skip"),
    )
    MISSING_WRITE = CauseInfo(
        "missing_write",
        "Finished work lacks a write",
        Wording(
            "has|have finished work that lacks {}",
            "The code has gained a call since. Make what is missing, or leave it as a named gap.",
            ("recommended", "skip"),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.LACKING,
        recommended=("catch_up", "skip"),
        remedies=("adopt", "catch_up", "skip"),
    )
    DROPPED = CauseInfo(
        "dropped",
        "Work that was begun is gone from the code",
        Wording(
            "began {}, which the code no longer has",
            "Leave it as a named gap. A worker whose code has it goes on by itself.",
            ("skip",),
        ),
        detail=details.Misfit,
        traits=Trait.MISFIT | Trait.GAP,
        recommended=("skip",),
        remedies=("skip", "resume"),
    )
    FOUND_BY_POSITION = CauseInfo(
        "found_by_position",
        "A write that was found may be another item's",
        Wording(
            "found {} after a restore, but perhaps for another item",
            "Check at the receiver. Adopt the write if it is this item's, and ask to repeat it if"
            " not.",
            ("skip",),
        ),
        detail=details.Misfit,
        traits=Trait.LISTS_CALLS | Trait.ANOTHER_WRITE,
        recommended=("skip", "repeat_effect"),
        remedies=("adopt", "repeat_effect", "skip"),
        first="Check at the receiver",
    )
    NAME_TAKEN = CauseInfo(
        "name_taken",
        "Another write was made for the same thing",
        Wording(
            "found that another {} was made for the same thing",
            "Compare the two. Adopt the first, which sends nothing. A second takes a reviewer.",
            ("adopt", "override"),
        ),
        detail=details.Misfit,
        traits=Trait.LISTS_CALLS | Trait.RESUMABLE | Trait.HOLDS_BACK,
        recommended=("adopt",),
        remedies=("adopt", "override", "skip"),
    )
    RELIED_ON = CauseInfo(
        "relied_on",
        "Other runs rely on this write",
        Wording(
            "would undo {}, on which other runs rely",
            "Ask to leave the write standing, or undo it for all of them.",
            ("override", "undo_shared"),
        ),
        detail=details.Failure,
        traits=Trait.LISTS_CALLS | Trait.RESUMABLE,
        next_action=NextAction.NEEDS_APPROVAL,
        recommended=("override",),
        remedies=("override", "undo_shared"),
    )
    SHARED_UNDONE = CauseInfo(
        "shared_undone",
        "A write that it relies on was undone",
        Wording(
            "relies|rely on {}, which another run has undone",
            "Make the write again, or leave it as a named gap.",
            ("catch_up", "skip"),
        ),
        detail=details.Misfit,
        traits=Trait.LISTS_CALLS | Trait.LACKING,
        recommended=("catch_up",),
        remedies=("catch_up", "skip"),
    )
    CHILD_ROLLED_BACK = CauseInfo(
        "child_rolled_back",
        "A child run was rolled back",
        Wording(
            "builds|build on a run of {} that was rolled back",
            "Roll the parent back too, or restart the child.",
            ("recommended",),
        ),
        detail=details.Failure,
        recommended=("roll_back", "terminate"),
        remedies=("roll_back", "override", "terminate"),
    )
    APPROVAL_EXPIRED = CauseInfo(
        "approval_expired",
        "An approval expired",
        Wording(
            "has|have an expired approval for {}", "A retry asks the reviewers again.", ("retry",)
        ),
        detail=details.Decision,
        traits=Trait.RETRYABLE,
        next_action=NextAction.NEEDS_APPROVAL,
    )
    APPROVAL_REJECTED = CauseInfo(
        "approval_rejected",
        "A reviewer said no",
        Wording(
            "had {} rejected by a reviewer",
            "Read the reviewer's reason first. A retry asks again, and a skip accepts the no.",
            ("skip", "retry"),
            without_skip="Read the reviewer's reason first. A retry asks again. To accept the no, "
            "end the run from its page.",
        ),
        detail=details.Decision,
        traits=Trait.RETRYABLE,
        recommended=("skip", "retry"),
        first="Read the reviewer's reason and see to it",
    )


def choices() -> list[tuple[str, str]]:
    """A function, so that a new cause needs no migration."""
    return [(str(cause), cause.label) for cause in Cause]


def _having(traits: Trait) -> frozenset[Cause]:
    return frozenset(cause for cause in Cause if cause.info.traits & traits)


FAILURES = _having(Trait.FAILURE)
RETRYABLE = _having(Trait.RETRYABLE | Trait.FAILURE)
RESUMABLE = _having(Trait.RESUMABLE | Trait.MISFIT) | RETRYABLE
UNKNOWN = _having(Trait.UNKNOWN)
MISFITS = _having(Trait.MISFIT)
ABOUT_RECORDED_WRITES = _having(Trait.LISTS_CALLS | Trait.MISFIT)
ANOTHER_WRITE = _having(Trait.ANOTHER_WRITE)
HOLDING_BACK = _having(Trait.HOLDS_BACK)
LACKING = _having(Trait.LACKING)
GAPS = _having(Trait.GAP | Trait.LACKING)
QUIET = _having(Trait.QUIET)
