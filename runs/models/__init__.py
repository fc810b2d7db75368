from runs.models.bulk import Bulk, BulkEntry
from runs.models.drill import DrillResult
from runs.models.login import Identity, LoginAttempt
from runs.models.notice import Notice, NoticeGate
from runs.models.pickup import Pickup
from runs.models.reconciliation import Reconciliation, ReconciliationEntry
from runs.models.run import Run
from runs.models.run_text import RunText
from runs.models.schedule import Firing, Schedule
from runs.models.start_key import PrunedStartKey
from runs.models.stream import StreamEvent
from runs.models.throttle import Throttle
from runs.models.token import ApiToken
from runs.models.upload import UploadPart
from runs.models.worker import Worker
from runs.models.write_count import WriteCount

__all__ = [
    "ApiToken",
    "Bulk",
    "BulkEntry",
    "DrillResult",
    "Firing",
    "Identity",
    "LoginAttempt",
    "Notice",
    "NoticeGate",
    "Pickup",
    "PrunedStartKey",
    "Reconciliation",
    "ReconciliationEntry",
    "Run",
    "RunText",
    "Schedule",
    "StreamEvent",
    "Throttle",
    "UploadPart",
    "Worker",
    "WriteCount",
]
