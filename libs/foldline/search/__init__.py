"""Search for a sequence's homologues and templates."""
