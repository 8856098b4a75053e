"""Distances, orientations and torsions predicted from a sequence."""
