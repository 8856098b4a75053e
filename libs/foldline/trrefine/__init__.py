"""Prediction of improved geometry from the first round's predictions and models."""
