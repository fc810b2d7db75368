"""E-mail as an effect: `email_effect` for the usual case, `send` for your own."""

from runsconsole.effects.email.delivery import EmailReceipt, send
from runsconsole.effects.email.factory import email_effect
from runsconsole.effects.email.message import Attachment, Email, message_id
from runsconsole.effects.email.session import SmtpServer

__all__ = [
    "Attachment",
    "Email",
    "EmailReceipt",
    "SmtpServer",
    "email_effect",
    "message_id",
    "send",
]
