from django.urls import path

from runs.pages.start import views

urlpatterns = [path("start/", views.start, name="start")]
