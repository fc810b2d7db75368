from typing import Self

from django.db import models

from ledger.models.querysets import EntryQuerySet
from ledger.models.root import Entry


class ArtifactQuerySet(EntryQuerySet["Artifact"]):
    def current(self) -> Self:
        """The latest version of each."""
        return self.exclude(fate=Artifact.Fate.SUPERSEDED)

    def deliverables(self) -> Self:
        """The current ones, without their content."""
        return self.current().of_kind(Artifact.Kind.DELIVERABLE).defer("content")

    def supersede(self) -> int:
        return self.update(fate=Artifact.Fate.SUPERSEDED)


class Artifact(Entry):
    """One version of an output. Lists should `defer("content")`."""

    class Kind(models.TextChoices):
        DELIVERABLE = "deliverable"
        DRAFT = "draft"
        WORKING = "working"

    class Fate(models.TextChoices):
        """What the run last did with this version."""

        CREATED = "created"
        REUSED = "reused"
        VALIDATED = "validated"
        REGENERATED = "regenerated"
        SUPERSEDED = "superseded"
        DISCARDED = "discarded"

    scope = models.TextField(default="")
    path = models.TextField(help_text="Of the checkpoint that made it.")
    name = models.TextField()
    item_key = models.TextField(default="")
    version = models.PositiveIntegerField()
    kind = models.CharField(max_length=12, choices=Kind)
    digest = models.CharField("SHA-256", max_length=64)
    content = models.BinaryField()
    size = models.PositiveIntegerField()
    is_text = models.BooleanField(help_text="If so, the content is UTF-8.")
    partial = models.BooleanField(default=False)
    stale = models.BooleanField(default=False)
    fate = models.CharField(max_length=12, choices=Fate, default=Fate.CREATED)
    at = models.DateTimeField()

    objects = ArtifactQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_artifact"
        constraints = (
            models.UniqueConstraint(
                fields=["ledger", "scope", "name", "version"], name="rc_artifact_version"
            ),
        )

    def __str__(self) -> str:
        return f"{self.name}, version {self.version}"

    @property
    def condition(self) -> str:
        return "stale" if self.stale else "partial" if self.partial else "complete"

    @property
    def body(self) -> str | bytes:
        raw = bytes(self.content)
        return raw.decode("utf-8", "surrogatepass") if self.is_text else raw
