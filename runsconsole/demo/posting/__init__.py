"""The invoice workflow: read a file, reconcile it with the accounts service, post the rest."""
