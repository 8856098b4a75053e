"""Prediction of intrinsic disorder, signal peptides and transmembrane helices."""
