"""The handle that a workflow holds in place of a credential."""

from dataclasses import dataclass

from runs.authoring.errors import CredentialRefused


@dataclass(frozen=True)
class Secret:
    """A credential, by name. Pass the handle to a step or an effect, and reveal it there."""

    name: str

    def reveal(self) -> str:
        """Read the credential's value. A renewal shows within a second."""
        from runs.authoring import credentials

        return credentials.read(self.name)

    def refused(self, message: str = "") -> CredentialRefused:
        """The exception to raise when the other side turns this credential down."""
        return CredentialRefused(self.name, message)

    def __str__(self) -> str:
        return f"<credential {self.name}>"
