"""The Numba kernel of folding: energy terms, their gradients in torsion space, and the minimiser."""
