"""The orchestrator: durability, the queue, scaling and metrics around the library's pipeline."""
