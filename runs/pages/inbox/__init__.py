"""The pages for many runs at once: inbox, list, ledger, bulk actions and workers."""
