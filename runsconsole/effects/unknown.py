"""The third outcome, beside `NotSent` and `Rejected`."""


class OutcomeUnknown(Exception):
    """The receiver may have acted. The engine treats any other exception in the same way."""
