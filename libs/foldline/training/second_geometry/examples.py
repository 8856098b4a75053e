"""The geometry network's training examples: which structures, with which evidence and augmentation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from foldline.core.msa import GAP, Msa
from foldline.core.sequence import AMINO_ACIDS
from foldline.core.template import Template
from foldline.geometry.covariation import Covariation, compute_msa_features
from foldline.nn.language_model import CLS_TOKEN, EOS_TOKEN, MASK_TOKEN, PAD_TOKEN, tokenize_sequence
from foldline.search.library import LibraryHit, TemplateLibrary
from foldline.structure.backbone import CA, compute_distances, has_frame
from foldline.training.corpus import CorpusChain
from foldline.training.library import read_training_hits
from foldline.training.second_geometry.inputs import (
    TEMPLATE_SLOT_COUNT,
    ResidueArrays,
    build_residue_arrays,
    pad_residue_arrays,
    select_templates,
)
from foldline.training.simulation import SUBSTITUTIONS, simulate_msa

CHAIN_POSITION_OFFSET, EXTRA_TOKEN_COUNT = 32, 8
_TOKENS = tokenize_sequence(f"{AMINO_ACIDS}X")
_SUBSTITUTION_ODDS = softmax(0.35 * SUBSTITUTIONS - 20 * np.eye(GAP), 1)
_TAGS = ("MGSSHHHHHHSSGLVPRGSH", "MGSSHHHHHHSSGENLYFQG", "MHHHHHH", "LEHHHHHH", "GSHM", "GPLGS", "DYKDDDDK", "WSHPQFEK")
_MAX_SIMULATED_LENGTH = 330


@dataclass
class TrainingExample:
    """One structure. `arrays` has the per-residue inputs, `backbone` and the labels' `weights`."""

    arrays: ResidueArrays
    tokens: NDArray[np.int64]  # ESM-2's input, without <cls> and <eos>
    token_positions: NDArray[np.int64]
    msa: Msa | None = None


@dataclass
class TrainingBatch:
    """Padded examples as arrays, which cross process boundaries cheaply."""

    arrays: ResidueArrays
    msas: list[tuple[int, int, tuple[NDArray, ...]]] = field(
        default_factory=list
    )  # example, shift, MsaFeatures' fields


def build_example(chain: CorpusChain, templates: Sequence[Template] = (), msa: Msa | None = None) -> TrainingExample:
    """Return a single chain's example, without augmentation."""
    arrays = build_residue_arrays(chain.sequence, templates)
    confidence = 1 if chain.plddt is None else np.interp(chain.plddt, (45, 85), (0.2, 1))
    arrays["weights"] = (has_frame(chain.backbone) * confidence).astype(np.float32)
    arrays["backbone"] = np.nan_to_num(chain.backbone[:, :3]).astype(np.float32)
    return TrainingExample(arrays, _TOKENS[arrays["residues"]], np.arange(len(chain.sequence)), msa)


def stack_examples(examples: Sequence[TrainingExample], padded_length: int, shifts: Sequence[int]) -> TrainingBatch:
    """Pad and stack `examples`. A shift of 1 moves the boundaries of the network's patches."""
    padded, msas = [], []
    for index, (example, shift) in enumerate(zip(examples, shifts, strict=True)):
        arrays, count = pad_residue_arrays(example.arrays, padded_length, shift), len(example.tokens) + 2
        arrays["tokens"], arrays["token_positions"] = (
            np.full(padded_length + EXTRA_TOKEN_COUNT, fill) for fill in (PAD_TOKEN, 0)
        )
        arrays["tokens"][:count] = np.r_[CLS_TOKEN, example.tokens, EOS_TOKEN]
        arrays["token_positions"][:count] = np.r_[0, example.token_positions + 1, example.token_positions[-1] + 2]
        padded.append(arrays)
        if example.msa and len((features := compute_msa_features(example.msa, torch.device("cpu"))).weights) > 1:
            msas.append((index, shift, tuple(tensor.numpy() for tensor in vars(features).values())))
    return TrainingBatch({name: np.stack([arrays[name] for arrays in padded]) for name in padded[0]}, msas)


def _draw_substitutions(chain: CorpusChain, residues: NDArray, rate: float, rng: np.random.Generator) -> NDArray:
    """Return `residues` with a fraction `rate` drawn again, from the family's profile or from BLOSUM62."""
    odds = _SUBSTITUTION_ODDS[residues % GAP]
    if chain.profile is not None and rng.random() < 0.6:
        odds = chain.profile.astype(float) ** 2 + odds
    drawn = (odds.cumsum(1) < rng.random((len(odds), 1)) * odds.sum(1, keepdims=True)).sum(1)
    return np.where(rng.random(len(residues)) < rate, drawn.clip(max=GAP - 1), residues)


def _imitate_close_template(chain: CorpusChain, arrays: ResidueArrays, rng: np.random.Generator) -> None:
    """Put the structure itself in the first slot, deformed and incomplete as another crystal form would be."""
    length, substitution_rate = len(chain.sequence), rng.uniform(0, 0.5 if chain.first_chain_length else 0.12)
    deformation = gaussian_filter1d(rng.normal(size=(3 * length, 3)), rng.uniform(8, 30), axis=0).reshape(length, 3, 3)
    amplitude = (0.15 + substitution_rate) * rng.lognormal(0, 0.5)
    backbone = arrays["backbone"] + amplitude * deformation / deformation.std() + rng.normal(0, 0.03, deformation.shape)
    is_kept = (arrays["weights"] > 0.7) & (gaussian_filter1d(rng.normal(size=length), 3) < 0.55)
    is_kept[: rng.geometric(0.3) - 1] = is_kept[length + 1 - rng.geometric(0.3) :] = False
    arrays["template_backbones"][:, 0], arrays["template_groups"][:, 0] = backbone * is_kept[:, None, None], is_kept
    arrays["template_residues"][:, 0] = _draw_substitutions(chain, arrays["residues"], substitution_rate, rng)


class ExampleSampler(torch.utils.data.IterableDataset[TrainingBatch]):
    """An endless stream of batches. It reads new shards of hits as they appear, so the search may still be running."""

    def __init__(
        self,
        chains: Sequence[CorpusChain],
        msas: Mapping[str, Msa],
        covariation: Covariation,
        library_path: Path,
        hit_directory: Path,
        batch_sizes: Mapping[int, int],
    ) -> None:
        """`batch_sizes` gives the number of examples for each padded length."""
        self.msas, self.covariation, self.batch_sizes, self.seed = msas, covariation, batch_sizes, [0]
        self.chains = [chain for chain in chains if chain.split in ("train", "aligned") and not chain.is_reserved]
        self._library_path, self._hit_directory = library_path, hit_directory
        self._library: TemplateLibrary | None = None
        self._hits, self._hit_paths = dict[str, list[LibraryHit]](), set[Path]()
        cluster_sizes = Counter(chain.cluster for chain in self.chains)
        weights = [cluster_sizes[chain.cluster] ** -0.7 * self._get_sampling_weight(chain) for chain in self.chains]
        self._cumulative_weights = np.cumsum(weights) / np.sum(weights)
        self._disordered_segments = [*_TAGS] + [
            chain.sequence[start : start + 40]
            for chain in self.chains
            if chain.plddt is not None
            for start in range(0, len(chain.sequence) - 39, 40)
            if chain.plddt[start : start + 40].max() < 60
        ]

    def _get_sampling_weight(self, chain: CorpusChain) -> float:
        """Favour short chains, whose residues cost less, and those with a real MSA."""
        weight = min(1, 190 / min(len(chain.sequence), 450)) ** 1.2 * (0.4 if chain.contacts_per_residue < 0.3 else 1)
        return weight * (3 if chain.split == "aligned" else 1.3 if chain.id in self.msas else 1)

    def load_new_hits(self) -> None:
        """Read the shards of hits that were written since the last call."""
        for path in sorted(set(self._hit_directory.glob("*.npz")) - self._hit_paths):
            self._library = self._library or TemplateLibrary.from_file(self._library_path)
            self._hits |= read_training_hits(path)
            self._hit_paths.add(path)

    def list_templates(self, sequence: str) -> list[Template]:
        """Return the library's hits for `sequence`, best first, if it has been searched."""
        library = self._library
        return [library.build_template(hit, len(sequence)) for hit in self._hits.get(sequence, ())] if library else []

    def _draw_templates(self, sequence: str, rng: np.random.Generator) -> list[Template]:
        """Return real hits, often without the close ones, and sometimes with a wrong shape under a related sequence."""
        templates = self.list_templates(sequence)
        if rng.random() < 0.25:
            max_identity = rng.uniform(0.15, 0.45)
            templates = [template for template in templates if template.compute_identity(sequence) < max_identity]
        templates = [template for template in templates if rng.random() < 0.85]
        count = TEMPLATE_SLOT_COUNT if rng.random() < 0.65 else int(rng.integers(1, TEMPLATE_SLOT_COUNT))
        templates = [
            templates[index] for index in select_templates([template.matched for template in templates], count)
        ]
        if templates and rng.random() < 0.05:
            other = np.resize(self.chains[rng.integers(len(self.chains))].backbone, templates[0].backbone.shape)
            templates[0] = replace(
                templates[0], backbone=np.where((templates[0].matched & has_frame(other))[:, None, None], other, np.nan)
            )
        return templates

    def _draw_msa(self, chain: CorpusChain, rng: np.random.Generator) -> Msa | None:
        depth = int(np.clip(rng.lognormal(5.2, 1.1), 4, 1000))
        if (msa := self.msas.get(chain.id)) and rng.random() < (0.95 if chain.split == "aligned" else 0.6):
            return msa.select_rows(np.concatenate([[0], 1 + rng.permutation(len(msa) - 1)[: depth - 1]]))
        if chain.profile is not None and len(chain.sequence) <= _MAX_SIMULATED_LENGTH and rng.random() < 0.22:
            return simulate_msa(chain, np.arange(len(chain.sequence)), min(depth, 600), self.covariation, rng)
        return None

    def _draw_tail(self, rng: np.random.Generator) -> ResidueArrays:
        """Return a tag or a disordered segment, which has no labels."""
        segment = self._disordered_segments[rng.integers(len(self._disordered_segments))]
        sequence = _TAGS[rng.integers(len(_TAGS))] if rng.random() < 0.3 else segment[: 1 + rng.geometric(0.08)]
        return build_residue_arrays(sequence) | {
            "weights": np.zeros(len(sequence), np.float32),
            "backbone": np.zeros((len(sequence), 3, 3), np.float32),
        }

    def draw_chain_example(self, chain: CorpusChain, rng: np.random.Generator) -> TrainingExample:
        """Return an augmented example of a single chain."""
        templates = self._draw_templates(chain.sequence, rng) if rng.random() < 0.5 else []
        example = build_example(chain, templates, self._draw_msa(chain, rng))
        arrays = example.arrays
        if rng.random() < 0.025:
            _imitate_close_template(chain, arrays, rng)
        # ESM-2 knows most of the PDB far better than a new family. Substitutions and masks hide the family from it.
        mask_rate, difficulty = 0.0, rng.random() * (0.65 if example.msa else 1)
        if difficulty < 0.26:
            rate = rng.uniform(0.05, 0.6 if example.msa else 0.4)
            arrays["residues"] = _draw_substitutions(chain, arrays["residues"], rate, rng)
        elif difficulty < 0.4:
            mask_rate = rng.uniform(0.15, 0.85 if example.msa else 0.45)
        elif difficulty < 0.65:
            mask_rate = rng.uniform(0, 0.15)

        has_tails = chain.plddt is None and rng.random() < 0.35
        before, after = ([self._draw_tail(rng)] if has_tails and rng.random() < 0.65 else [] for _ in range(2))
        arrays = {name: np.concatenate([part[name] for part in (*before, arrays, *after)]) for name in arrays}
        length = len(arrays["mask"])
        shorter = max((size for size in self.batch_sizes if size <= length), default=length)
        crop_length = shorter if length > max(self.batch_sizes) or length < shorter * rng.uniform(1, 1.2) else length
        rows = rng.integers(length - crop_length + 1) + np.arange(crop_length)
        arrays = {name: values[rows] for name, values in arrays.items()}
        arrays["positions"], arrays["token_indices"] = np.arange(crop_length), np.arange(1, crop_length + 1)
        if msa := example.msa:
            columns = rows - sum(len(part["mask"]) for part in before)
            is_inside, columns = (columns >= 0) & (columns < len(chain.sequence)), columns % len(chain.sequence)
            msa = Msa(
                np.where(is_inside, msa.residues[:, columns], np.uint8(GAP)), msa.insertions[:, columns] & is_inside
            )
            msa.residues[0] = arrays["residues"]
        tokens = np.where(rng.random(crop_length) < mask_rate, MASK_TOKEN, _TOKENS[arrays["residues"]])
        return TrainingExample(arrays, tokens, np.arange(crop_length), msa)

    def draw_dimer_example(self, dimer: CorpusChain, rng: np.random.Generator) -> TrainingExample | None:
        """Return the residues nearest the interface, or None if ESM-2's input would be too long.

        Copies of one chain share one input to ESM-2. Different chains are joined with an offset in position.
        """
        example, sequences, split = build_example(dimer), dimer.split_sequence(), dimer.first_chain_length
        arrays, is_second = example.arrays, np.arange(len(dimer.sequence)) >= split
        if rng.random() < 0.55:
            parts = [build_residue_arrays(sequence, self._draw_templates(sequence, rng)) for sequence in sequences]
            parts[1]["template_groups"] *= 2
            arrays |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if "template" in name}
        if rng.random() < 0.15:
            _imitate_close_template(dimer, arrays, rng)
        if dimer.positions is not None:
            arrays["positions"] = np.diff(dimer.positions, prepend=0).clip(1, 40).cumsum()
        arrays["chain_indices"] = is_second.astype(np.int64)
        blocks = SequenceMatcher(None, sequences[0], sequences[1], autojunk=False).get_matching_blocks()
        is_selected = np.ones(len(is_second), bool)
        if sum(block.size for block in blocks) >= 0.9 * min(map(len, sequences)):
            is_selected = ~is_second
            for first, second, size in blocks:
                is_selected[split + second :][:size] = True
                arrays["token_indices"][split + second :][:size] = first + 1 + np.arange(size)
            example.tokens, example.token_positions = example.tokens[:split], example.token_positions[:split]
        else:
            arrays["entity_indices"] = arrays["chain_indices"]
            example.token_positions = example.token_positions + CHAIN_POSITION_OFFSET * is_second
        sizes = [size for size in self.batch_sizes if size >= len(example.tokens)]
        if not sizes:
            return None
        crop_length = max(min(sizes), sorted(self.batch_sizes)[-2:][0])
        if is_selected.sum() > crop_length:
            between = np.nan_to_num(compute_distances(dimer.backbone[:split, CA], dimer.backbone[split:, CA]), nan=1e3)
            nearest = np.concatenate([between.min(1), between.min(0)]) + 1e4 * ~is_selected
            is_selected = nearest.argsort().argsort() < crop_length
        example.arrays = {name: values[is_selected] for name, values in arrays.items()}
        example.tokens = np.where(rng.random(len(example.tokens)) < rng.uniform(-0.1, 0.2), MASK_TOKEN, example.tokens)
        return example

    def __iter__(self) -> Iterator[TrainingBatch]:
        worker = torch.utils.data.get_worker_info()
        rng, pending = np.random.default_rng([*self.seed, worker.id if worker else 0]), defaultdict(list)
        while True:
            chain = self.chains[np.searchsorted(self._cumulative_weights, rng.random())]
            example = (self.draw_dimer_example if chain.first_chain_length else self.draw_chain_example)(chain, rng)
            if example is None or example.arrays["weights"].sum() < 10:
                continue
            size = min(
                size for size in self.batch_sizes if size >= max(len(example.arrays["mask"]), len(example.tokens))
            )
            pending[size].append(example)
            if len(pending[size]) == self.batch_sizes[size]:
                examples = pending.pop(size)
                yield stack_examples(
                    examples, size, [int(rng.integers(2)) * (len(item.arrays["mask"]) < size) for item in examples]
                )
                self.load_new_hits()
