"""The console's addresses. A host project includes this module under any prefix."""

from django.urls import include, path

app_name = "runsconsole"

urlpatterns = [
    path("api/", include("runs.api.urls")),
    path("", include("runs.pages.login")),
    path("", include("runs.pages.run.urls")),
    path("", include("runs.pages.agent")),
    path("", include("runs.pages.inbox.urls")),
    path("", include("runs.pages.start.urls")),
    path("", include("runs.pages.schedules.urls")),
    path("", include("runs.pages.metrics.urls")),
    path("", include("runs.pages.drills")),
]
