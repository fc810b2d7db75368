"""The workflow. The check is costly, so any worker trusts it until it has reached its age."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from runsconsole import Context, FailClosed, workflow
from runsconsole.demo.scenarios import services
from runsconsole.effects import http_effect

reset_credentials = http_effect(
    "Reset credentials",
    describe="Reset the credentials of {customer}, by {channel}",
    base_url=services.address,
    client=services.client,
    url="/identity/resets",
    lookup="/identity/resets/lookup?key={key}",
    found=services.has_record,
)
end_session = http_effect(
    "End session",
    describe="End the session {session} of {customer}",
    base_url=services.address,
    client=services.client,
    url="/identity/sign-outs",
    lookup="/identity/sign-outs/lookup?key={key}",
    found=services.has_record,
)

Channel = Literal["email", "sms"]


class Delivery(BaseModel):
    channel: Channel


@workflow(
    "account-recovery",
    title="Recover the account of {customer}",
    outline=["Read the account", "Reset credentials", "Sign out everywhere"],
    rules=["trust_seconds"],
)
def account_recovery(
    run: Context,
    customer: str,
    channel: Channel | None = None,
    trust_seconds: Annotated[float, Field(gt=0)] = 300,
) -> int:
    """Verify a customer's identity, reset their credentials, and end their sessions."""
    verified: bool = run.assume(
        "identity", verify_identity, customer, max_age=trust_seconds, until="Reset credentials"
    )
    if not verified:
        raise FailClosed(f"{customer} did not pass the identity check. Nothing was changed.")
    sessions = run.step("Read the account", open_sessions, customer)
    if channel is None:
        prompt = f"Where does {customer} want the reset link? Open sessions: {len(sessions)}."
        channel = run.ask("Delivery", Delivery, prompt=prompt).channel
    run.effect("Reset credentials", reset_credentials, {"customer": customer, "channel": channel})
    return run.child("Sign out everywhere", sign_out, customer=customer)


@workflow("sign-out", title="Sign {customer} out everywhere")
def sign_out(run: Context, customer: str) -> int:
    """End every session of a customer."""

    def end(item: Context, session: str) -> None:
        item.effect("End", end_session, {"customer": customer, "session": session})

    return len(run.each("Sessions", run.step("List sessions", open_sessions, customer), end))


def verify_identity(customer: str) -> bool:
    return bool(services.read("/identity/verification", customer=customer)["verified"])


def open_sessions(customer: str) -> list[str]:
    return list(services.read("/identity/account", customer=customer)["sessions"])
