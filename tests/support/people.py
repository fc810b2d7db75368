"""Test clients that are logged in with a role."""

from django.contrib.auth import get_user_model
from django.test import Client

from approvals.roles import grant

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
