"""Backbone folding by minimisation under restraints from predicted geometry."""
