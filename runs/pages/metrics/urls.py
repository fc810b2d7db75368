from django.urls import path

from runs.pages.metrics import scrape, views

urlpatterns = [
    path("metrics/", views.metrics, name="metrics"),
    path("metrics/prometheus", scrape.prometheus, name="prometheus"),
]
