"""Data sets and training loops. Nothing at inference time imports this package."""
