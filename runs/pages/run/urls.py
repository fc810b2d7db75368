from django.urls import path

from runs.pages.acting import preview, receipt, signal
from runs.pages.reviews import decision, queue
from runs.pages.run import artifact_page, downloads, overview

urlpatterns = [
    path("runs/<uuid:run_id>/", overview.run_page, name="run"),
    path("runs/<uuid:run_id>/handoff.md", downloads.handoff_markdown, name="handoff_markdown"),
    path("runs/<uuid:run_id>/handoff.json", downloads.handoff_json, name="handoff_json"),
    path("runs/<uuid:run_id>/artifacts/<int:pk>/", artifact_page.artifact, name="artifact"),
    path("runs/<uuid:run_id>/artifacts/<int:pk>/download", downloads.artifact, name="download"),
    path("runs/<uuid:run_id>/actions/<slug:name>/", preview.action, name="action"),
    path("runs/<uuid:run_id>/receipts/<int:number>/", receipt.receipt, name="receipt"),
    path("runs/<uuid:run_id>/signal/", signal.signal, name="signal"),
    path("reviews/", queue.reviews, name="reviews"),
    path("reviews/<uuid:approval_id>/", decision.review, name="review"),
]
