"""Per-residue distributions over phi and psi, for the Ramachandran term and for initial torsions."""

from functools import cache

import numpy as np
from safetensors.numpy import load_file
from scipy.ndimage import gaussian_filter

from foldline.core.bins import AXES, TORSION_AXIS, TORSION_BINS, BinAxis
from foldline.core.geometry import Geometry
from foldline.core.sequence import encode_sequence
from foldline.folding.kernel.chain import allocate_coordinates, build_coordinates
from foldline.folding.splines import build_periodic_matrix
from foldline.structure.backbone import Floats, compute_pair_geometry
from foldline.weights import RAMACHANDRAN

_MIN_FLIP_GAIN = 2.0  # in log probability
_TEMPERING = 0.4  # the six geometries of a pair depend on two torsions, so they are correlated


def build_backbone(torsions: Floats) -> Floats:
    """Return the ideal (L, 4, 3) backbone, in Å, for (L, 3) phi, psi and omega in radians."""
    xyz = allocate_coordinates(len(torsions))
    build_coordinates(np.ascontiguousarray(torsions, np.float32), xyz)
    return xyz[:4, :, : len(torsions)].transpose(2, 0, 1).copy()


def _normalize_distributions(probabilities: Floats) -> Floats:
    return probabilities / probabilities.sum((1, 2), keepdims=True)


def load_torsion_background(sequence: str) -> Floats:
    """Return the (L, 36, 36) training-set frequencies of phi and psi, by amino acid and by whether proline follows."""
    before_proline = [int(following == "P") for following in sequence[1:] + " "]
    return _normalize_distributions(
        load_file(RAMACHANDRAN)["frequencies"][before_proline, encode_sequence(sequence)].astype(np.float32)
    )


@cache
def _build_dipeptide_geometry() -> dict[str, Floats]:
    """Return the (36, 36, 2, 2) geometry of two adjacent residues, by psi of the first and phi of the second."""
    maps = [
        compute_pair_geometry(build_backbone(np.array([[0, psi, np.pi], [phi, 0, np.pi]])))
        for psi in TORSION_AXIS.centres
        for phi in TORSION_AXIS.centres
    ]
    return {
        name: np.reshape([pair_maps[name] for pair_maps in maps], (TORSION_BINS, TORSION_BINS, 2, 2)) for name in AXES
    }


def _infer_torsion_posterior(geometry: Geometry, prior: Floats) -> Floats:
    """Return the (L, 36, 36) posterior: psi(i) and phi(i + 1) determine the geometry predicted for pair (i, i + 1)."""
    indices = np.arange(len(geometry) - 1)
    log_likelihood = np.zeros((len(indices), TORSION_BINS, TORSION_BINS), np.float32)
    for name, axis in AXES.items():
        p = geometry.get_arrays()[name]
        bins = 1 + BinAxis(axis.lower, axis.upper, p.shape[-1] - 1).find_bins(_build_dipeptide_geometry()[name])
        for a, b in ((0, 1), (1, 0)) if name in ("theta", "phi") else ((0, 1),):
            log_likelihood += np.log(p[indices + a, indices + b].astype(np.float32) + 1e-3)[:, bins[..., a, b]]
    likelihood = np.exp(_TEMPERING * log_likelihood)
    posterior = prior.copy()
    posterior[:-1] *= np.einsum("rab,rb->ra", likelihood, prior[1:].sum(2))[:, None, :]
    posterior[1:] *= np.einsum("rab,ra->rb", likelihood, prior[:-1].sum(1))[:, :, None]
    return posterior


class TorsionModel:
    """The (L, 36, 36) distribution over phi and psi of one target, with its Ramachandran spline coefficients."""

    def __init__(self, sequence: str, geometry: Geometry) -> None:
        prior = load_torsion_background(sequence)
        predicted = _infer_torsion_posterior(geometry, prior) if geometry.torsions is None else geometry.torsions
        predicted = _normalize_distributions(gaussian_filter(predicted.astype(np.float32), (0, 0.6, 0.6), mode="wrap"))
        self._cumulative = predicted.reshape(len(sequence), -1).cumsum(1)
        self._cis = np.zeros(len(sequence)) if geometry.cis is None else geometry.cis
        matrix = build_periodic_matrix(TORSION_BINS)
        # Mixing in the background keeps every allowed region accessible if the prediction is wrong.
        self._energy = -np.log(0.97 * predicted + 0.03 * prior) - np.log(TORSION_BINS**2)
        self.ramachandran = np.ascontiguousarray(matrix.T @ self._energy @ matrix, np.float32)

    def sample_torsions(self, rng: np.random.Generator) -> Floats:
        """Return (L, 3) phi, psi and omega, in radians, sampled from the distribution."""
        length = len(self._cis)
        joint_bins = (self._cumulative[:, :-1] < rng.random((length, 1))).sum(1)
        phi_psi = TORSION_AXIS.lower + TORSION_AXIS.step * (
            np.stack(np.divmod(joint_bins, TORSION_BINS), 1) + rng.random((length, 2))
        )
        # Minimisation cannot convert cis to trans, so only cis bonds with a probability above 0.25 are sampled.
        is_cis = (self._cis > 0.25) & (rng.random(length) < self._cis)
        return np.column_stack([phi_psi, np.where(is_cis, 0, np.pi)]).astype(np.float32)

    def flip_peptides(self, torsions: Floats) -> None:
        """Rotate, in place, each peptide plane of (L, 3) `torsions` that is far more probable in another orientation.

        Opposite changes to psi(i) and phi(i + 1) barely move the chain, but the minimiser cannot cross their barrier.
        """
        bins = TORSION_AXIS.find_bins((torsions[:, :2] + np.pi) % (2 * np.pi) - np.pi)
        bin_offsets = np.arange(TORSION_BINS)
        for i in range(len(torsions) - 1):
            psi, phi = (bins[i, 1] + bin_offsets) % TORSION_BINS, (bins[i + 1, 0] - bin_offsets) % TORSION_BINS
            energy = self._energy[i, bins[i, 0], psi] + self._energy[i + 1, phi, bins[i + 1, 1]]
            best_offset = energy.argmin()
            if energy[best_offset] < energy[0] - _MIN_FLIP_GAIN:
                bins[i + 1, 0] = phi[best_offset]
                torsions[i, 1] += best_offset * TORSION_AXIS.step
                torsions[i + 1, 0] -= best_offset * TORSION_AXIS.step
