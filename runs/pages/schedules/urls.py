from django.urls import path

from runs.pages.schedules import editing, views

urlpatterns = [
    path("schedules/", views.schedules, name="schedules"),
    path("schedules/add/", editing.add, name="schedule_add"),
    path("schedules/<uuid:schedule_id>/", views.schedule, name="schedule"),
    path("schedules/<uuid:schedule_id>/change/", editing.change, name="schedule_change"),
    path("schedules/<uuid:schedule_id>/pause/", views.pause, name="schedule_pause"),
    path("schedules/<uuid:schedule_id>/resume/", views.resume, name="schedule_resume"),
    path("schedules/<uuid:schedule_id>/remove/", views.remove, name="schedule_remove"),
    path("schedules/firings/<int:firing_id>/start/", views.start_late, name="firing_start"),
]
