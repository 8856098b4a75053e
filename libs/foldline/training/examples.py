"""From chains to the network's inputs and labels: epochs, crops and faded attention."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from foldline.core.bins import compute_pair_labels, compute_torsion_labels
from foldline.core.msa import Msa
from foldline.geometry.evidence import Evidence, GeometryInputs, LanguageFeatures
from foldline.structure.backbone import CA, Floats, compute_distances
from foldline.training.corpus import CorpusChain

_MIN_SEGMENT_LENGTH = 16


@dataclass(frozen=True)
class CropExample:
    """One crop's inputs and labels."""

    inputs: GeometryInputs
    labels: dict[str, Tensor]


def draw_epoch(chains: list[CorpusChain], rng: np.random.Generator) -> list[CorpusChain]:
    """Return one random member of each cluster, in random order."""
    clusters = defaultdict(list)
    for chain in chains:
        clusters[chain.cluster].append(chain)
    drawn = [members[rng.integers(len(members))] for members in clusters.values()]
    return [drawn[index] for index in rng.permutation(len(drawn))]


def draw_crop(chain: CorpusChain, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Return sorted row indices: one segment or, half the time, two, so that residues far apart in sequence meet."""
    length = len(chain.sequence)
    if length <= size:
        return np.arange(length)
    first, second = np.sort(rng.integers(0, length - size + 1, 2))
    if rng.random() < 0.5:
        return np.arange(size) + rng.choice([first, second])
    cut = rng.integers(_MIN_SEGMENT_LENGTH, size - _MIN_SEGMENT_LENGTH + 1)
    rows = np.concatenate([first + np.arange(cut), second + np.arange(cut, size)])
    # Segments that never touch carry little signal, so most such draws are repeated.
    touching = (compute_distances(chain.backbone[rows, CA])[:cut, cut:] < 10).any()
    return rows if touching or rng.random() < 0.3 else draw_crop(chain, size, rng)


def compute_geometry_labels(chain: CorpusChain, rows: NDArray[np.int64], device: torch.device) -> dict[str, Tensor]:
    """Return the bin of each pair and of each residue among `rows`."""
    torsions, cis = compute_torsion_labels(chain.backbone)
    labels = compute_pair_labels(chain.backbone[rows]) | {"torsions": torsions[rows], "cis": cis[rows]}
    return {name: torch.from_numpy(values).to(device) for name, values in labels.items()}


def make_example(chain: CorpusChain, evidence: Evidence, rows: NDArray[np.int64], device: torch.device) -> CropExample:
    """Return the inputs and labels of the residues `rows`."""
    return CropExample(evidence.build_inputs(rows, device), compute_geometry_labels(chain, rows, device))


def subsample_msa(msa: Msa, depth: int, rng: np.random.Generator) -> Msa:
    """Return the query and up to `depth` - 1 random rows."""
    return msa.select_rows(np.concatenate([[0], 1 + rng.permutation(len(msa) - 1)[: depth - 1]]))


def fade_attention(features: LanguageFeatures, rng: np.random.Generator, lowest: float) -> LanguageFeatures:
    """Fade the long-range attention in patches, so that a chain that the language model knows looks like a new one."""
    length = len(features.attention)
    distant = ((torch.arange(length) - torch.arange(length)[:, None]).abs() >= 8).float()
    field = torch.from_numpy(rng.normal(size=(1, 1, length // 16 + 2, length // 16 + 2))).to(distant)
    field = torch.nn.functional.interpolate(field + field.mT, (length, length), mode="bilinear", align_corners=True)
    fade = (field[0, 0] * 2 + rng.uniform(lowest, 2 + 3 * lowest)).sigmoid() * distant
    typical = distant.flatten() @ features.attention.flatten(0, 1) / distant.sum().clamp(min=1)
    return replace(features, attention=features.attention.lerp(typical, fade[..., None]))


def perturb_backbone(native: Floats, rng: np.random.Generator) -> Floats:
    """Return `native` smoothly deformed and, half the time, with a register shift: wrong, but locally plausible."""
    length, smoothness = len(native), rng.uniform(3, 12)
    field = gaussian_filter1d(rng.normal(size=(3 * length, 3)), 3 * smoothness, axis=0).reshape(length, 3, 3)
    deformed = native + rng.lognormal(0, 0.9) * field[:, [0, 1, 2, 2]] / field.std()
    if rng.random() < 0.5:
        start, stop = np.sort(rng.integers(-length // 3, length + length // 3, 2).clip(0, length))
        shift, piece = rng.choice([-4, -3, -2, -1, 1, 2, 3, 4]), deformed[start:stop]
        piece[:] = np.roll(piece, shift, 0)
        piece[slice(shift) if shift > 0 else slice(shift, None)] = np.nan
    return deformed
