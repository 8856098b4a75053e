"""A harmonic restraint to reference coordinates that is invariant to rigid motion."""

from typing import NamedTuple, Self

import numpy as np

from foldline.folding.kernel.lanes import compile_cached
from foldline.structure.backbone import Floats
from foldline.structure.superpose import compute_optimal_rotation


class Tether(NamedTuple):
    """Reference coordinates for N, CA, C and O, with a force constant for each atom."""

    anchors: Floats  # (L, 4, 3) in Å, centred on their weighted mean
    weights: Floats  # (L, 4), in energy per Å²

    @classmethod
    def from_anchors(cls, anchors: Floats, weights: Floats) -> Self:
        """Return a tether to (L, 4, 3) `anchors`, in Å, with (L, 4) `weights`. A NaN anchor gets weight 0."""
        weights, anchors = weights * np.isfinite(anchors).all(-1), np.nan_to_num(anchors)
        centre = np.average(anchors, (0, 1), weights + 1e-9)
        return cls((anchors - centre).astype(np.float32), weights.astype(np.float32))


NO_TETHER = Tether(np.zeros((0, 4, 3), np.float32), np.zeros((0, 4), np.float32))


@compile_cached
def compute_tether_energy(tether: Tether, xyz: Floats, gradient: Floats) -> float:
    """Return the tether energy of `xyz` after optimal superposition, and add its gradient to `gradient`.

    The superposition minimises this energy, so its own derivative contributes nothing to the gradient.
    """
    anchors, weights = tether
    total_weight, centre, covariance = weights.sum(), np.zeros(3), np.zeros((3, 3))
    if total_weight == 0:
        return 0.0
    for i in range(len(weights)):
        for atom in range(4):
            for a in range(3):
                weighted = weights[i, atom] * xyz[atom, a, i]
                centre[a] += weighted / total_weight
                for b in range(3):
                    covariance[b, a] += anchors[i, atom, b] * weighted
    rotation, energy = compute_optimal_rotation(covariance), 0.0
    for i in range(len(weights)):
        for atom in range(4):
            x, y, z = anchors[i, atom, 0], anchors[i, atom, 1], anchors[i, atom, 2]
            for a in range(3):
                offset = xyz[atom, a, i] - centre[a] - rotation[a][0] * x - rotation[a][1] * y - rotation[a][2] * z
                energy += weights[i, atom] * offset**2
                gradient[atom, a, i] += 2 * weights[i, atom] * offset
    return energy
