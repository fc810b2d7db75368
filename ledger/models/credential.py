from django.db import models


class Credential(models.Model):
    """A credential that a person entered."""

    name = models.CharField(max_length=100, primary_key=True)
    sealed = models.TextField(help_text="Its value, encrypted.")
    expires_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "runsconsole_credential"

    def __str__(self) -> str:
        return self.name
