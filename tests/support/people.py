"""Test clients that are logged in with a role, and their second factors."""

import pyotp
from django.contrib.auth import get_user_model
from django.test import Client

from approvals.roles import grant
from ledger.common import clock
from runs.access import totp

MARKUP = "<img src=x onerror=alert(1)>"


def logged_in(role, *workflows):
    """Its account is `client.user`. With no workflow named, the role is for all."""
    name = "-".join(("another", role, *workflows))
    user = get_user_model().objects.create_user(name, is_staff=role == "admin")
    grant(user, role, workflows=workflows or ("",))
    client = Client()
    client.force_login(user)
    client.user = user
    return client


class Phone:
    """An authenticator app. Given a user, it is set up as their second factor."""

    def __init__(self, user=None, secret=None):
        self.secret = secret or totp.new_secret()
        if user:
            totp.set_up(user, self.secret, self.code())

    def code(self, steps=0):
        return pyotp.TOTP(self.secret).at(clock.after(steps * totp.STEP_SECONDS))

    def next_code(self):
        clock.move(totp.STEP_SECONDS)
        return self.code()
