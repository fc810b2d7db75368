"""Django's own pages for accounts, where a superuser could otherwise lock out every admin."""

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.urls import URLPattern

from ledger.common.settings import conf
from runs.admin import guards


class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        return guards.guarded(super().get_urls(), guards.keeping_an_admin)


if conf.standalone:
    admin.site.unregister(User)
    admin.site.register(User, AccountAdmin)
