"""Hands a message to an SMTP server. Nothing is delivered before its final dot (RFC 5321)."""

import re
import smtplib
import ssl
from dataclasses import dataclass, field

from runsconsole import NotSent, Operation, Rejected, Secret
from runsconsole.effects.email.message import Email, Envelope, compose
from runsconsole.effects.email.session import Session, SmtpServer
from runsconsole.effects.redaction import excerpt
from runsconsole.effects.unknown import OutcomeUnknown

# Older servers say 552 for "too many recipients", which may pass (RFC 5321, 4.5.3.1.10).
_FINAL_REFUSAL = re.compile(r"5(?!52)")


@dataclass(frozen=True)
class EmailReceipt:
    message_id: str
    accepted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Recipients who will not get the message, each with the server's reply."""
    reply: str = ""


def send(
    op: Operation, server: SmtpServer, sender: str, email: Email, password: Secret | None = None
) -> EmailReceipt:
    """Return a receipt once the server accepts the message, or raise what the engine needs."""
    envelope = compose(op.key, sender, email)
    if bool(server.username) != (password is not None):
        raise Rejected("The e-mail was not sent: a login needs both a username and a password.")
    if (seconds := op.remaining) <= 0:
        raise NotSent("The e-mail was not sent: its deadline had passed.")
    session = Session(server, seconds)
    try:
        try:
            session.open()
            if server.username and password is not None:
                _log_in(session, server.username, password)
            refused = _offer(session, envelope)
        except (OSError, UnicodeError) as error:  # smtplib's own errors are OSErrors.
            raise _unsent(server.host, error, session.expired) from None
        reply = _commit(session, server.host)
    finally:
        session.finish()
    accepted = [recipient for recipient in envelope.recipients if recipient not in refused]
    return EmailReceipt(envelope.message_id, accepted, refused, reply)


def _log_in(session: Session, username: str, password: Secret) -> None:
    try:
        session.login(username, password.reveal())
    except smtplib.SMTPAuthenticationError as error:
        if error.smtp_code == 535:
            raise password.refused() from None
        # The server's text is left out: it may echo what it was given.
        raise smtplib.SMTPResponseException(error.smtp_code, b"The login failed") from None
    except UnicodeError:
        raise Rejected("The e-mail was not sent: the SMTP login must be ASCII.") from None


def _offer(session: Session, envelope: Envelope) -> dict[str, str]:
    """Send all but the final dot, and return the refused recipients."""
    options = ["SMTPUTF8", "BODY=8BITMIME"] if envelope.international else []
    if envelope.international and not session.has_extn("smtputf8"):
        raise smtplib.SMTPNotSupportedError("it takes no addresses outside ASCII (SMTPUTF8)")
    if session.has_extn("size"):
        options.append(f"SIZE={len(envelope.content)}")
    _expect(250, *session.mail(f"<{envelope.sender}>", options))
    refused = {}
    for recipient in envelope.recipients:
        code, text = session.rcpt(f"<{recipient}>")
        if code == 421:
            raise smtplib.SMTPResponseException(code, text)
        if code not in (250, 251):
            refused[recipient] = _reply(code, text)
    if len(refused) == len(envelope.recipients):
        kind = Rejected if all(map(_FINAL_REFUSAL.match, refused.values())) else NotSent
        replies = "; ".join(f"{recipient}: {reply}" for recipient, reply in refused.items())
        raise kind(f"The e-mail was not sent: every recipient was refused ({excerpt(replies)}).")
    _expect(354, *session.docmd("DATA"))
    content = re.sub(rb"(?m)^\.", b"..", envelope.content)
    session.send(content if content.endswith(b"\r\n") else content + b"\r\n")
    if session.expired:
        session.close()
        raise TimeoutError
    return refused


def _commit(session: Session, host: str) -> str:
    try:
        session.send(b".\r\n")
        code, text = session.getreply()
    except OSError:
        # This includes smtplib's made-up "500 Line too long", which the server never said.
        code, text = -1, b""
    if 200 <= code < 300:
        return _reply(code, text)
    if 400 <= code < 600:
        raise _unsent(host, smtplib.SMTPResponseException(code, text), expired=False)
    raise OutcomeUnknown(f"{host} was sent the whole e-mail but gave no verdict. It may arrive.")


def _unsent(host: str, error: Exception, expired: bool) -> Exception:
    if isinstance(error, smtplib.SMTPResponseException):
        cause, final = _reply(error.smtp_code, error.smtp_error), 500 <= error.smtp_code < 600
    elif expired:
        cause, final = "time ran out", False
    else:
        lasting = (smtplib.SMTPException, ssl.SSLCertVerificationError, UnicodeError)
        dropped = isinstance(error, smtplib.SMTPServerDisconnected)
        cause, final = str(error), isinstance(error, lasting) and not dropped
    kind = Rejected if final else NotSent
    return kind(f"The e-mail was not sent through {host}: {cause.rstrip('.')}.")


def _expect(wanted: int, code: int, text: bytes) -> None:
    if code != wanted:
        raise smtplib.SMTPResponseException(code, text)


def _reply(code: int, text: bytes | str) -> str:
    return excerpt(f"{code} {text if isinstance(text, str) else text.decode(errors='replace')}")
