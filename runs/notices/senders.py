"""Sends one message by e-mail, webhook or Apprise."""

import base64
import binascii
import hmac
import json
import smtplib
import ssl
import time
from email.message import EmailMessage
from email.utils import formatdate, getaddresses
from urllib.parse import unquote, urlsplit

import httpx
from django.core import mail

from ledger.errors import Invalid
from runs import credentials
from runs.authoring.errors import CredentialUnavailable
from runs.notices.channels import Channel
from runs.notices.hushing import hushed
from runs.notices.wording import Message

TIMEOUT_SECONDS = 15
_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


class Undelivered(Exception):
    """Its text is our own. A library's or a server's could repeat an address or a secret."""


def send(channel: Channel, message: Message) -> None:
    try:
        with hushed():
            _SENDERS[channel.kind](channel, message)
    except Undelivered:
        raise
    except (CredentialUnavailable, Invalid) as error:
        raise Undelivered(str(error)) from None
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.smtp_code}.") from None
    except Exception as error:
        raise Undelivered(f"It could not be sent: {type(error).__name__}.") from None


def _value(channel: Channel, key: str) -> str:
    value = channel.private[key]
    return value if isinstance(value, str) else credentials.read(value["credential"])


def _webhook(channel: Channel, message: Message) -> None:
    """Signed as the Standard Webhooks specification says."""
    body, now = json.dumps(message.payload).encode(), str(int(time.time()))
    signed = f"{message.id}.{now}.".encode() + body
    digests = [hmac.digest(key, signed, "sha256") for key in _keys(_value(channel, "secret"))]
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(each).decode()}" for each in digests),
    }
    address = _value(channel, "webhook")
    # Streamed, so that the reply's body is never read.
    with httpx.stream("POST", address, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as r:
        if not r.is_success:
            raise Undelivered(f"The receiver answered {r.status_code}.")


def _keys(secrets: str) -> list[bytes]:
    try:
        keys = [base64.b64decode(s.removeprefix("whsec_"), validate=True) for s in secrets.split()]
    except binascii.Error:
        keys = []
    if not keys or min(map(len, keys)) < 24:
        raise Undelivered("The secret must be whsec_ and the base64 of 24 bytes or more.")
    return keys


def _email(channel: Channel, message: Message) -> None:
    sender, subject = _value(channel, "from"), f"[Runs Console] {message.title}"
    to = [address for _, address in getaddresses([_value(channel, "email")]) if address]
    if not to:
        raise Undelivered("The channel has no valid e-mail address.")
    headers = {"Message-ID": f"<{message.id}@runsconsole>", "Auto-Submitted": "auto-generated"}
    if "smtp" not in channel.private:
        mail.EmailMessage(subject, message.text, sender, to, headers=headers).send()
        return
    letter = EmailMessage()
    headers |= {"From": sender, "To": ", ".join(to), "Subject": subject, "Date": formatdate()}
    for name, value in headers.items():
        letter[name] = value
    letter.set_content(message.text, cte="quoted-printable")
    _hand_in(_value(channel, "smtp"), letter, to)


def _hand_in(address: str, letter: EmailMessage, to: list[str]) -> None:
    url = urlsplit(address)
    if url.scheme not in _SMTP_PORTS or not url.hostname:
        raise Undelivered("The smtp option starts with smtp+starttls://, smtps:// or smtp://.")
    if url.username and url.scheme == "smtp":
        raise Undelivered("A login to the mail server needs smtp+starttls:// or smtps://.")
    place = url.hostname, url.port or _SMTP_PORTS[url.scheme]
    session: smtplib.SMTP
    if url.scheme == "smtps":
        tls = ssl.create_default_context()
        session = smtplib.SMTP_SSL(*place, timeout=TIMEOUT_SECONDS, context=tls)
    else:
        session = smtplib.SMTP(*place, timeout=TIMEOUT_SECONDS)
    with session:
        if url.scheme == "smtp+starttls":
            session.starttls(context=ssl.create_default_context())
        if url.username:
            session.login(unquote(url.username), unquote(url.password or ""))
        session.send_message(letter, to_addrs=to)


def _apprise(channel: Channel, message: Message) -> None:
    import apprise  # An extra, and slow to import.

    # In this thread, where its log is hushed.
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not service.add(_value(channel, "apprise")):
        raise Undelivered("Apprise does not understand the channel's address.")
    if not service.notify(message.text, message.title, body_format=apprise.NotifyFormat.TEXT):
        raise Undelivered("Apprise could not deliver it.")


_SENDERS = {"email": _email, "webhook": _webhook, "apprise": _apprise}
