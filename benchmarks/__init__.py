"""Measurements, run by `make benchmark`. docs/benchmarks.md has their current figures."""
