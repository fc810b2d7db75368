from django.db import models


class UploadPart(models.Model):
    """A piece of a file that a person uploaded, small enough for one statement."""

    folder = models.CharField(max_length=32, help_text="The name of the file's own folder.")
    path = models.TextField(help_text="As the run's input has it.")
    number = models.PositiveIntegerField()
    content = models.BinaryField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "runsconsole_upload_part"
        constraints = (
            models.UniqueConstraint(fields=["folder", "number"], name="rc_upload_part_once"),
        )

    def __str__(self) -> str:
        return f"{self.path}, part {self.number}"
