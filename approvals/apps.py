from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"
    label = "runsconsole_approvals"
    verbose_name = "Runs Console approvals"
    default_auto_field = "django.db.models.BigAutoField"
