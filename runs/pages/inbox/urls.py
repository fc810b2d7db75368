from django.urls import path

from runs.pages.inbox import bulk, home, listing, owners, records, selections, workers

urlpatterns = [
    path("", home.inbox, name="inbox"),
    path("credential/", home.renew_credential, name="credential"),
    path("runs/", listing.runs, name="runs"),
    path("runs/<uuid:run_id>/ledger/", records.ledger, name="ledger"),
    path("runs/<uuid:run_id>/ledger.csv", records.export, name="ledger_csv"),
    path("runs/<uuid:run_id>/ledger/bulk/", selections.of_items, name="bulk_items"),
    path("runs/<uuid:run_id>/owner/", owners.hand_over, name="owner"),
    path("runs/<uuid:run_id>/notes/", owners.add_note, name="note"),
    path("bulk/", bulk.history, name="bulks"),
    path("bulk/new/", selections.of_runs, name="bulk_runs"),
    path("bulk/<uuid:bulk_id>/", bulk.detail, name="bulk"),
    path("bulk/<uuid:bulk_id>/confirm/", bulk.confirm, name="bulk_confirm"),
    path("bulk/<uuid:bulk_id>/stop/", bulk.stop, name="bulk_stop"),
    path("bulk/<uuid:bulk_id>/decide/", bulk.decide, name="bulk_decide"),
    path("workers/", workers.workers, name="workers"),
]
