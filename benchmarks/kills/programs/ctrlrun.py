"""CTRLRun guards a call and runs no workflow, so a plain loop starts from the top each time."""

import os
import sys
import time
from datetime import timedelta

import ctrlrun
from ctrlrun.postgres import PostgresStateStore

from benchmarks.kills.programs import accounts

VARIANT = sys.argv[1]
POLICY = """
schema: ctrlrun.policy/v2
actions:
  accounts.post:
    decision: allow
"""


def ask_accounts(key):
    return "committed" if accounts.find(key) else "not_executed"


@ctrlrun.protect(
    "accounts.post",
    effect="invoice:{number}",
    lease=timedelta(seconds=accounts.TIMEOUT),
    reconcile=ask_accounts if VARIANT == "lookup" else None,
    control=ctrlrun.Control(
        ctrlrun.Policy.from_yaml(POLICY), PostgresStateStore(os.environ["DATABASE_URL"])
    ),
)
def post(number):
    return accounts.post(accounts.key_of(number), number)


def post_all(numbers):
    """Returns those whose outcome is unknown."""
    unknown, leased = [], []
    for number in numbers:
        try:
            post(number)
        except ctrlrun.AmbiguousEffect:
            unknown.append(number)
        except ctrlrun.DuplicateEffect as refusal:
            if refusal.state != "committed":  # A killed process still holds its lease.
                leased.append(number)
    if leased:
        time.sleep(1)
        unknown += post_all(leased)
    return unknown


if __name__ == "__main__":
    with ctrlrun.context(agent="invoices"):
        print(post_all(accounts.INVOICES))
