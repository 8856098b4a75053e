"""The geometry network's inputs, and the choice of its templates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldline.core.sequence import encode_sequence
from foldline.core.template import Template

TEMPLATE_SLOT_COUNT = 4
_REDUNDANCY_DISCOUNT = 0.3  # of a template's value at a residue, for each selected template that covers it
_RANK_DISCOUNT = 0.75

type ResidueArrays = dict[str, NDArray]


class NetworkInputs(NamedTuple):
    """A padded batch of B targets of L residues, where L is even. T is the number of template slots."""

    residues: Tensor  # (B, L) amino acid indices
    mask: Tensor  # (B, L) false for padding
    positions: Tensor  # (B, L) residue indices within the chain
    chain_indices: Tensor  # (B, L)
    entity_indices: Tensor  # (B, L), equal for copies of one chain
    token_indices: Tensor  # (B, L) into ESM-2's input, equal for copies of one residue
    template_backbones: Tensor  # (B, L, T, 3, 3): N, CA and C in Å
    template_residues: Tensor  # (B, L, T)
    template_groups: Tensor  # (B, L, T): 0 if unaligned, and equal where coordinates share a frame
    msa_profile: Tensor  # (B, L, PROFILE_WIDTH), zero without an MSA
    msa_couplings: Tensor  # (B, L, L, COUPLING_WIDTH), zero without an MSA


def select_templates(coverage: Sequence[NDArray[np.bool_]], count: int = TEMPLATE_SLOT_COUNT) -> list[int]:
    """Return the indices of up to `count` templates, from their (L,) aligned residues, best first.

    The first is always taken. A later one gains for the residues that those selected before it do not cover.
    """
    selected, pending = list[int](), [index for index, is_aligned in enumerate(coverage) if is_aligned.any()]
    while pending and len(selected) < count:
        value = _REDUNDANCY_DISCOUNT ** np.sum([coverage[index] for index in selected], 0)
        gains = [(coverage[index] * value).sum() * _RANK_DISCOUNT ** min(rank, 4) for rank, index in enumerate(pending)]
        selected.append(pending.pop(int(np.argmax(gains)) if selected else 0))
    return selected


def build_residue_arrays(sequence: str, templates: Sequence[Template] = ()) -> ResidueArrays:
    """Return the per-residue fields of `NetworkInputs` for one chain, without the MSA's or a batch axis."""
    length = len(sequence)
    arrays: ResidueArrays = {
        "residues": np.array(encode_sequence(sequence)),
        "mask": np.ones(length, bool),
        "positions": np.arange(length),
        "chain_indices": np.zeros(length, np.int64),
        "entity_indices": np.zeros(length, np.int64),
        "token_indices": np.arange(1, length + 1),
        "template_backbones": np.zeros((length, TEMPLATE_SLOT_COUNT, 3, 3), np.float32),
        "template_residues": np.zeros((length, TEMPLATE_SLOT_COUNT), np.int64),
        "template_groups": np.zeros((length, TEMPLATE_SLOT_COUNT), np.int64),
    }
    for slot, template in enumerate(templates):
        arrays["template_backbones"][:, slot] = np.nan_to_num(template.backbone[:, :3])
        arrays["template_residues"][:, slot] = encode_sequence(template.sequence)
        arrays["template_groups"][:, slot] = template.matched
    return arrays


def pad_residue_arrays(arrays: ResidueArrays, padded_length: int, shift: int) -> ResidueArrays:
    """Return `arrays` with `shift` rows of zeros before them, and zeros after them up to `padded_length`."""
    padded = {name: np.zeros((padded_length, *values.shape[1:]), values.dtype) for name, values in arrays.items()}
    for name, values in arrays.items():
        padded[name][shift : shift + len(values)] = values
    return padded
