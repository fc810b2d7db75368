"""The workflow. A calendar can be asked whether it has the event. A mail server cannot be asked."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from runsconsole import Context, Operation, effect, workflow
from runsconsole.demo.scenarios import services
from runsconsole.demo.scenarios.meeting.events import Event, create_event
from runsconsole.effects import Email
from runsconsole.effects.email import SmtpServer, send

SENDER = "Meetings <meetings@example.org>"


@effect("Send invitation", describe="Invite {email.to}", no_lookup=True)
def send_invitation(op: Operation, email: Email) -> str:
    """Returns the Message-ID. With no lookup, a lost reply stops for a person."""
    server = SmtpServer("127.0.0.1", services.port_of("mail"), security="none")
    return send(op, server, SENDER, email).message_id


@workflow("meeting", title="Meeting: {title}", outline=["Create event", "Invitations"])
def meeting(
    run: Context,
    title: str,
    starts: AwareDatetime,
    guests: list[str],
    minutes: Annotated[int, Field(gt=0, le=7 * 24 * 60)] = 30,
    calendar: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] = "team",
) -> list[str]:
    """Put a meeting in a calendar, and invite its guests by e-mail."""
    run.effect("Create event", create_event, calendar, Event(title, starts, minutes))
    text = f"You are invited to {title} on {starts:%Y-%m-%d at %H:%M %z}, for {minutes} minutes."

    # One message each, so that a doubt about one guest holds up no other.
    def invite(item: Context, guest: str) -> str:
        return item.effect("Invite", send_invitation, Email(guest, f"Invitation: {title}", text))

    return list(run.each("Invitations", dict.fromkeys(guests), invite))
