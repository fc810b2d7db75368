"""The exceptions with which steps and effects tell the engine what to do next."""

from typing import Any, Literal, TypeAlias, get_args

FailureKind: TypeAlias = Literal["error", "rejected", "declined", "child"]
FAILURE_KINDS: tuple[str, ...] = get_args(FailureKind)


class Trouble(BaseException):
    """The base of the exceptions that make a saga undo its writes."""

    _records: tuple[str, ...] = ()
    """The paths of the records that make each pass raise it."""
    _undone = ""
    """What the last saga that it left has undone, in words."""


class Retryable(Exception):
    """In a step: this may pass, so back off and try again."""

    def __init__(self, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FailClosed(Trouble, Exception):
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


class TimedOut(Trouble, Exception):
    """`wait_for` reached its timeout. Catch it to go on without the signal."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class Failed(Trouble, Exception):
    """A call of `run.catching` has failed, and nothing about it is in doubt."""

    def __init__(
        self, message: str = "", kind: str = "error", name: str = "", reason: str = ""
    ) -> None:
        super().__init__(message)
        self.kind = kind
        """One of error, rejected, declined and child."""
        self.name = name
        """Of the call."""
        self.reason = reason
        """What the error, the receiver, the reviewer or the child said."""
        self._stop: dict[str, Any] = {}


class Cancelled(Trouble):
    """The run was cancelled. It is no `Exception`, so a broad except lets it pass."""


class WorkflowMistake(Exception):
    """The workflow uses the API in a way that could not be resumed safely."""
