"""Selection of the segments to rebuild, or to take from another model (Hiranuma et al., 2021)."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, binary_opening, uniform_filter1d

_MIN_ADVANTAGE = 0.03  # in lDDT, of the partner's segment over the parent's
_MAX_GRAFT_FRACTION = 0.5


def _smooth_mask(mask: NDArray[np.bool_], min_run_length: int) -> NDArray[np.bool_]:
    """Return `mask` without runs shorter than `min_run_length`, and with gaps of up to two residues closed."""
    opened = binary_opening(mask, np.ones(min_run_length))
    return binary_closing(opened, np.ones(3)) | opened


def select_unreliable_residues(lddt: np.ndarray, aggressive: bool, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return a (L,) mask of the 10 to 20% of residues with the lowest `lddt`.

    If `aggressive`, the fraction is 20 to 50%, and higher for a lower mean lDDT.
    """
    max_fraction = np.clip(0.3 + 0.2 * (0.75 - lddt.mean()) / 0.3, 0.3, 0.5) if aggressive else 0.2
    smoothed_lddt = uniform_filter1d(lddt, 9, mode="nearest")
    return _smooth_mask(smoothed_lddt <= np.quantile(smoothed_lddt, rng.uniform(max_fraction - 0.1, max_fraction)), 3)


def select_graft_residues(lddt: np.ndarray, partner_lddt: np.ndarray) -> NDArray[np.bool_]:
    """Return a (L,) mask of where `partner_lddt` exceeds `lddt`, by a threshold that selects 20 to 50% of residues."""
    advantage = uniform_filter1d(partner_lddt - lddt, 3, mode="nearest")
    return _smooth_mask(
        advantage >= np.clip(_MIN_ADVANTAGE, *np.quantile(advantage, [1 - _MAX_GRAFT_FRACTION, 0.8])), 4
    )
