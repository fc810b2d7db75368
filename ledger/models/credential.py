from typing import Self

from django.db import models


class CredentialQuerySet(models.QuerySet["Credential"]):
    def named(self, name: str) -> Self:
        return self.filter(name=name)


class Credential(models.Model):
    """A credential that a person entered."""

    name = models.CharField(max_length=100, primary_key=True)
    sealed = models.TextField(help_text="Its value, encrypted.")
    expires_at = models.DateTimeField(null=True)

    objects = CredentialQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_credential"

    def __str__(self) -> str:
        return self.name
