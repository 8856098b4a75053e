"""Refinement of an existing model."""
