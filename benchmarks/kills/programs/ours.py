"""Runs Console: a batch with one effect an item. An ordinary worker loads this module."""

from benchmarks.kills.programs import accounts
from runsconsole import ABSENT, effect, workflow


# No peer gets time beyond the timeout, and this receiver's lookup does not lag.
@effect("Post", timeout=accounts.TIMEOUT, settle=0)
def post(op, number):
    return accounts.post(op.key, number)


@post.verify
def was_posted(op, number):
    return accounts.find(op.key) or ABSENT


@effect("Post with no lookup", timeout=accounts.TIMEOUT, settle=0)
def post_with_no_lookup(op, number):
    return accounts.post(op.key, number)


@workflow("invoices")
def invoices(run, variant: str):
    write = post if variant == "lookup" else post_with_no_lookup
    run.each("Invoices", accounts.INVOICES, lambda item, n: item.effect("Post", write, n))
