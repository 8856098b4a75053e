"""Pages that open offline: a job's report, and a batch's index."""
