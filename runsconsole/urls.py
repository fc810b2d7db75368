from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("admin/", admin.site.urls),
    path("", include("runs.urls")),
]

handler403 = "runs.pages.refusals.forbidden"
handler404 = "runs.pages.refusals.not_found"
handler500 = "runs.pages.refusals.server_error"
