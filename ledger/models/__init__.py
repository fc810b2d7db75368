from ledger.models.adoption import Adoption, Waiver
from ledger.models.artifact import Artifact
from ledger.models.assumption import Assumption
from ledger.models.audit import AdminEvent, AdminTrail, AuditEvent, PrunedEvent
from ledger.models.blocker import Blocker
from ledger.models.budget import Budget
from ledger.models.checkpoint import Checkpoint
from ledger.models.credential import Credential
from ledger.models.effect import Effect
from ledger.models.item import Batch, Item
from ledger.models.once import OnceName, Restore
from ledger.models.resume import Resume
from ledger.models.root import Ledger
from ledger.models.signal import Signal, SignalId

__all__ = [
    "AdminEvent",
    "AdminTrail",
    "Adoption",
    "Artifact",
    "Assumption",
    "AuditEvent",
    "Batch",
    "Blocker",
    "Budget",
    "Checkpoint",
    "Credential",
    "Effect",
    "Item",
    "Ledger",
    "OnceName",
    "PrunedEvent",
    "Restore",
    "Resume",
    "Signal",
    "SignalId",
    "Waiver",
]
