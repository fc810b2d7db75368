"""Ready-made effects, which tell "not sent" from "unknown" so that a workflow need not."""

from runsconsole.effects.email import Attachment, Email, EmailReceipt, email_effect
from runsconsole.effects.http import HttpResult, http_effect
from runsconsole.effects.unknown import OutcomeUnknown

__all__ = [
    "Attachment",
    "Email",
    "EmailReceipt",
    "HttpResult",
    "OutcomeUnknown",
    "email_effect",
    "http_effect",
]
