from django.conf import settings
from django.db import models


class LoginAttempt(models.Model):
    """A password that is being checked, or was wrong. Only the stand-alone site writes these."""

    name = models.CharField(max_length=32, help_text="Hashed: people type passwords there too.")
    address = models.CharField(max_length=64)
    at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "runsconsole_login_attempt"

    def __str__(self) -> str:
        return f"From {self.address} at {self.at}"


class Identity(models.Model):
    """Ties an account to a person at an OpenID Connect provider, where names can change hands."""

    issuer = models.TextField()
    subject = models.TextField()
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        db_table = "runsconsole_identity"
        constraints = (
            models.UniqueConstraint(fields=["issuer", "subject"], name="rc_identity_once"),
        )

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"
