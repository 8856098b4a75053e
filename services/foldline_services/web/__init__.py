"""The web pages and the HTTP API. It is a client of the orchestrator."""
