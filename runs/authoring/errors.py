"""The exceptions with which steps and effects tell the engine what to do next."""


class Retryable(Exception):
    """In a step: this may pass, so back off and try again."""

    def __init__(self, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FailClosed(Exception):
    """In a step or a workflow: end the run for good, with this reason."""


class NeedsApproval(Exception):
    """In a step or a workflow: ask a reviewer. Once they agree, `approved()` is true there."""


class Hold(Exception):
    """In a step or an item: hand it to a person, with this reason."""


class NotSent(Exception):
    """In an effect: the write surely did not happen, and may be tried again."""

    def __init__(self, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rejected(Exception):
    """In an effect: the receiver refused the write, so it did not happen and needs a person."""


class CredentialRefused(Rejected):
    """The other side turned a credential down. Make one with `secret.refused()`."""

    def __init__(self, name: str, message: str = "") -> None:
        super().__init__(message or f"The credential {name} was refused.")
        self.name = name


class CredentialUnavailable(Exception):
    """A credential is missing or has expired."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class TimedOut(Exception):
    """`wait_for` reached its timeout. Catch it to go on without the signal."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class WorkflowMistake(Exception):
    """The workflow uses the API in a way that could not be resumed safely."""
