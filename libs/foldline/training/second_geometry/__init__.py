"""A larger geometry network and its batched trainer, for a GPU. No weights of it are shipped; see docs/training.md."""
