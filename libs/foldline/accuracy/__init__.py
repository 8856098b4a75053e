"""Estimation of a model's accuracy without its native structure, with DeepAccNet's outputs."""
