"""Chain breaks, and reconstruction of missing backbone atoms from the CA trace."""

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import CA, C, Floats, N, O

MAX_CA_STEP = 4.5  # Å between the CA atoms of bonded residues
# A peptide's C, O and N, from its first CA, as sums of the steps before, along and after it and their two cross
# products. Least squares on training chains; the errors are 0.3, 1.0 and 0.2 Å.
_WEIGHTS = np.array(
    [
        [0.0081, 0.3676, 0.0243, -0.0022, 0.0307],
        [0.0293, 0.4054, 0.0835, -0.0068, 0.1013],
        [-0.0090, 0.6381, -0.0212, 0.0014, -0.0223],
    ]
)
_EXTENDED_STEPS = np.array([[3.3, 1.9, 0], [3.3, -1.9, 0]])


def find_chain_breaks(ca: Floats) -> NDArray[np.bool_]:
    """Return an (L,) mask of the residues of an (L, 3) CA trace, in Å, that are not bonded to the previous one."""
    return np.linalg.norm(np.diff(ca, axis=0, prepend=ca[:1]), axis=1) > MAX_CA_STEP


def complete_backbone(backbone: Floats) -> Floats:
    """Fill the NaN atoms of an (L, 4, 3) backbone in Å. Residues without a CA stay NaN."""
    ca = backbone[:, CA]
    steps = np.pad(np.diff(ca, axis=0), ((2, 2), (0, 0)), constant_values=np.nan)
    steps[np.linalg.norm(steps, axis=1) > MAX_CA_STEP] = np.nan
    # At a terminus or a gap, the chain is extrapolated as an extended strand.
    for fallback_steps in (np.roll(steps, 2, 0), np.roll(steps, -2, 0), _EXTENDED_STEPS[np.arange(len(steps)) % 2]):
        steps = np.where(np.isnan(steps), fallback_steps, steps)
    before, along, after = steps[:-2], steps[1:-1], steps[2:]
    carbon, oxygen, nitrogen = np.tensordot(
        _WEIGHTS, [before, along, after, np.cross(before, along), np.cross(along, after)], 1
    )
    built = np.repeat(ca[:, None], 4, 1)
    built[:, C] += carbon[1:]
    built[:, O] += oxygen[1:]
    built[:, N] += (nitrogen - along)[:-1]
    return np.where(np.isnan(backbone), built, backbone)
