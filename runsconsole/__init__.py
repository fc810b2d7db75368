"""Runs Console: workflows that resume, and never repeat an outside write blindly.

Everything a workflow is written with. It imports without Django being set up.
"""

from typing import TYPE_CHECKING

from runs.authoring import sensitive as _sensitive
from runs.authoring.context import Context
from runs.authoring.effects import ABSENT, Absent, EffectDefinition, Operation, effect
from runs.authoring.errors import (
    Cancelled,
    CredentialRefused,
    FailClosed,
    Failed,
    Hold,
    NeedsApproval,
    NotSent,
    Rejected,
    Retryable,
    TimedOut,
)
from runs.authoring.progress import progress
from runs.authoring.results import Artifact, Results, Skipped, Verdict
from runs.authoring.secrets import Secret
from runs.authoring.steps import approved, step
from runs.authoring.transactions import Transaction, transactional
from runs.authoring.workflows import Workflow, workflow
from runs.serialization.registry import storable

if TYPE_CHECKING:
    from runs.authoring.sensitive import Sensitive
else:

    def __getattr__(name: str) -> type:
        """Notes the use of the mark, which decides how new runs' digests are keyed."""
        if name != "Sensitive":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _sensitive.Use.seen = True
        return _sensitive.Sensitive


__all__ = [
    "ABSENT",
    "Absent",
    "Artifact",
    "Cancelled",
    "Context",
    "CredentialRefused",
    "EffectDefinition",
    "FailClosed",
    "Failed",
    "Hold",
    "NeedsApproval",
    "NotSent",
    "Operation",
    "Rejected",
    "Results",
    "Retryable",
    "Secret",
    "Sensitive",
    "Skipped",
    "TimedOut",
    "Transaction",
    "Verdict",
    "Workflow",
    "approved",
    "effect",
    "progress",
    "step",
    "storable",
    "transactional",
    "workflow",
]
