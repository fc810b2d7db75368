"""The REST API: `runs.client` over HTTP, with tokens, limits and problem details."""
