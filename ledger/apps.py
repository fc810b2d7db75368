from django.apps import AppConfig


class LedgerConfig(AppConfig):
    name = "ledger"
    label = "runsconsole_ledger"
    verbose_name = "Runs Console ledger"
    default_auto_field = "django.db.models.BigAutoField"
