"""System checks for a project that embeds the apps. Each names what is wrong, and the fix."""

from django.core import checks

from runs.checks.database import check_database
from runs.checks.project import check_apps, check_middleware, check_templates, check_urls
from runs.checks.settings import check_settings, check_workflows


def register() -> None:
    for check in (
        check_apps,
        check_middleware,
        check_templates,
        check_urls,
        check_database,
        check_settings,
        check_workflows,
    ):
        checks.register(check, "runsconsole")
