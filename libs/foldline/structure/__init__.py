"""Coordinates: their geometry, comparison and validation."""
