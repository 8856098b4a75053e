"""Building the template library, training its search, and finding each training chain's templates."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, find_objects, label
from torch import Tensor
from torch.nn import functional as F

from foldline.core.files import open_atomically
from foldline.core.sequence import encode_sequence
from foldline.nn.device import use_mixed_precision
from foldline.nn.language_model import LAYER_COUNT, LanguageModel
from foldline.search.backbone_codec import encode_backbone
from foldline.search.library import STEPS_PER_TURN, LibraryHit, TemplateLibrary
from foldline.search.profile_alignment import align_locally
from foldline.search.profile_network import ProfileArchitecture, ProfileNetwork
from foldline.search.score_tables import (
    ALPHABET_SIZES,
    AMINO_ACID_COUNT,
    PROFILE_CLASS_COUNT,
    STRUCTURE_CLASS_COUNT,
    QueryProfile,
    ScoringParameters,
)
from foldline.structure.backbone import CA, Floats, compute_distances, compute_torsions, compute_virtual_cb
from foldline.training.corpus import CorpusChain
from foldline.training.simulation import SUBSTITUTIONS

_logger = logging.getLogger(__name__)
_MIN_PLDDT, _MIN_DOMAIN_LENGTH, _MAX_LOOP_LENGTH, _MIN_DOMAIN_CONTACTS = 70, 40, 15, 0.5
_STATE_STEPS = 24  # hidden states are cached as round(24 asinh(x)) in a byte
_KEPT_HIT_COUNT, _TUNING_HIT_COUNT, _SHARD_SIZE = 14, 16, 1000
_CHAINS_PER_STEP, _INPUT_DROPOUT = 12, 0.3
_RANK_WEIGHTS = np.array([0.5, 0.25, 0.15, 0.1])


def select_library_entries(chains: Sequence[CorpusChain]) -> Iterator[CorpusChain]:
    """Yield the experimental training chains, and the confident compact segments of the predicted ones."""
    for chain in chains:
        if chain.split != "train" or chain.first_chain_length:
            continue
        if chain.plddt is None:
            yield chain
            continue
        is_confident = chain.plddt >= _MIN_PLDDT
        for (rows,) in find_objects(label(is_confident | binary_closing(is_confident, np.ones(_MAX_LOOP_LENGTH)))[0]):
            backbone = np.where(is_confident[rows, None, None], chain.backbone[rows], np.nan)
            contacts_per_residue = np.triu(compute_distances(backbone[:, CA]) < 8, 12).sum() / len(backbone)
            if is_confident[rows].sum() >= _MIN_DOMAIN_LENGTH and contacts_per_residue >= _MIN_DOMAIN_CONTACTS:
                yield replace(chain, sequence=chain.sequence[rows], backbone=backbone, plddt=chain.plddt[rows])


def describe_structure(backbone: Floats) -> Floats:
    """Return (L, 22) descriptors of each residue's conformation and packing, NaN where it is unresolved."""
    ca, cb, indices = backbone[:, CA], compute_virtual_cb(backbone), np.arange(len(backbone))
    angles = compute_torsions(backbone)[:, :2]
    conformation = np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)]))
    side_chain, direction = (cb - ca) / 1.53, np.nan_to_num(np.gradient(ca, axis=0)) / 3
    separation, distance = indices - indices[:, None], np.nan_to_num(compute_distances(ca), nan=99).clip(1, 99)
    near, touching = 1 / (1 + (distance / 11) ** 8) * (separation != 0), 1 / (1 + (distance / 6.5) ** 8)
    is_above = side_chain @ ca.T > (side_chain * ca).sum(1, keepdims=True)
    pairing = touching * (np.abs(separation) > 4) * (direction @ direction.T)
    packing = [
        0.7 * (near * is_above).sum(1),
        0.4 * (near * ~is_above).sum(1),
        *(0.25 * (near * ((sign * separation) > 12)).sum(1) for sign in (1, -1)),
        *(0.4 * (touching * ((sign * separation) > 4) * ((sign * separation) <= 12)).sum(1) for sign in (1, -1)),
        *(0.5 * (sign * pairing).clip(0).sum(1) for sign in (1, -1)),
    ]
    spans = [0.15 * distance[indices, (indices + offset).clip(0, len(ca) - 1)] for offset in (-4, 4)]
    neighbours = [0.55 * np.roll(conformation, shift, 0) for shift in (-1, 1)]
    descriptors = np.column_stack([conformation, *neighbours, *np.sqrt(packing), *spans])
    return np.where(np.isfinite(cb[:, :1]), descriptors, np.nan).astype(np.float32)


def _get_profile_roots(chain: CorpusChain) -> Floats:
    """Return the (L, 20) square roots of the family profile, NaN where there is none."""
    roots = np.zeros((len(chain.sequence), AMINO_ACID_COUNT)) if chain.profile is None else chain.profile.astype(float)
    norms = np.linalg.norm(roots, axis=1, keepdims=True)
    return (roots / np.where(norms > 0, norms, np.nan)).astype(np.float32)


def _cluster_points(points: Floats, cluster_count: int, device: torch.device) -> NDArray[np.uint8]:
    """Return each point's k-means cluster, or `cluster_count` where it is NaN."""
    is_known, clusters = np.isfinite(points[:, 0]), np.full(len(points), cluster_count, np.uint8)
    if len(known := torch.from_numpy(points[is_known]).to(device)) < cluster_count:
        return clusters
    sample = known[torch.randperm(len(known), generator=torch.Generator().manual_seed(0))[:200_000]]
    centroids = sample[:cluster_count]
    for _ in range(25):
        members = F.one_hot(torch.cdist(sample, centroids).argmin(1), cluster_count).T.float()
        centroids = (members @ sample + 1e-3 * centroids) / (members.sum(1, keepdim=True) + 1e-3)
    clusters[is_known] = torch.cat([torch.cdist(part, centroids).argmin(1) for part in known.split(500_000)]).cpu()
    return clusters


def build_library(entries: Sequence[CorpusChain], device: torch.device, thread_count: int) -> TemplateLibrary:
    """Encode `entries`, and label their residues with profile classes and structure classes."""
    with ThreadPoolExecutor(thread_count) as executor:
        descriptors = np.concatenate([*executor.map(lambda entry: describe_structure(entry.backbone), entries)])
        encoded = [*executor.map(lambda entry: encode_backbone(entry.backbone, STEPS_PER_TURN), entries)]
    classes = [
        np.array(encode_sequence("".join(entry.sequence for entry in entries)), np.uint8),
        _cluster_points(np.concatenate([*map(_get_profile_roots, entries)]), PROFILE_CLASS_COUNT, device),
        _cluster_points(descriptors, STRUCTURE_CLASS_COUNT, device),
    ]
    return TemplateLibrary(
        names=np.array([f"{'PDB' if entry.plddt is None else 'UniProt'} {entry.id}" for entry in entries]),
        offsets=np.cumsum([0, *(len(entry.sequence) for entry in entries)]),
        classes=np.stack(classes),
        kinds=np.concatenate([part.kinds for part in encoded]),
        angles=np.concatenate([part.angles for part in encoded], 1),
        anchors=np.concatenate([part.anchors for part in encoded]),
    )


class HiddenStateCache:
    """ESM-2's last hidden states, kept on its device in one byte per value."""

    def __init__(self, language_model: LanguageModel) -> None:
        self._language_model, self._codes = language_model, dict[str, Tensor]()

    def add_sequences(self, sequences: Sequence[str]) -> None:
        """Run ESM-2 on those of `sequences` that are not cached."""
        for batch in batched(sorted(set(sequences) - set(self._codes), key=len), 256, strict=False):
            states = torch.cat(self._language_model.compute_hidden_states(batch, [LAYER_COUNT]))[:, 0]
            codes = (states.asinh() * _STATE_STEPS).round().clamp(-127, 127).to(torch.int8)
            self._codes.update(zip(batch, codes.split([*map(len, batch)]), strict=True))

    def get_states(self, sequences: Sequence[str]) -> Tensor:
        """Return the concatenated (residues, WIDTH) states of cached `sequences`."""
        return torch.sinh(torch.cat([self._codes[sequence] for sequence in sequences]) / _STATE_STEPS)


def train_profile_network(
    library: TemplateLibrary,
    entries: Sequence[CorpusChain],
    trained_indices: Sequence[int],
    states: HiddenStateCache,
    step_count: int,
) -> ProfileNetwork:
    """Train the network on the classes and profiles of the entries `trained_indices`, whose states are cached."""
    torch.manual_seed(0)
    rng, example = np.random.default_rng(0), states.get_states([entries[trained_indices[0]].sequence])
    device, network = example.device, ProfileNetwork(ProfileArchitecture(input_width=example.shape[1]))
    network.to(device)
    classes = torch.from_numpy(library.classes).to(device).long()
    frequencies = torch.from_numpy(np.nan_to_num(np.concatenate([*map(_get_profile_roots, entries)])) ** 2).to(device)
    counts = [
        torch.bincount(row, minlength=size + 1)[:size] + 1 for row, size in zip(classes, ALPHABET_SIZES, strict=True)
    ]
    network.background.copy_(torch.cat([count / count.sum() for count in counts]))
    network.substitution_matrix[:, :AMINO_ACID_COUNT] = torch.from_numpy(SUBSTITUTIONS).to(device)

    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.3, fused=True)
    for step in range(step_count):
        indices = rng.choice(trained_indices, min(_CHAINS_PER_STEP, len(trained_indices)), replace=False)
        rows = torch.cat([torch.arange(*library.offsets[index : index + 2]) for index in indices]).to(device)
        inputs = F.dropout(states.get_states([entries[index].sequence for index in indices]), _INPUT_DROPOUT)
        with use_mixed_precision(device):
            amino_acid, *class_logits = (logits.float() for logits in network(inputs))
        losses = [-(amino_acid.log_softmax(-1) * frequencies[rows]).sum() / frequencies[rows].sum().clamp(min=1)]
        for logits, labels in zip(class_logits, classes[1:, rows], strict=True):
            total = F.cross_entropy(logits, labels, ignore_index=logits.shape[-1], reduction="sum")
            losses.append(total / (labels < logits.shape[-1]).sum().clamp(min=1))
        optimizer.zero_grad()
        torch.stack(losses).sum().backward()
        optimizer.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 100, 1 - step / step_count)
        optimizer.step()
        if step % 500 == 0 or step == step_count - 1:
            _logger.info("profile network, step %d: losses %s", step, [round(loss.item(), 3) for loss in losses])
    return network.eval()


def _measure_alignment(native_distances: Floats, template_ca: Floats, pairs: NDArray[np.integer]) -> float:
    """Return the threaded model's lDDT, less a quarter for each aligned pair so that guessing does not pay."""
    is_scored = np.triu(native_distances < 15, 4)
    first, second = np.nonzero(is_scored[np.ix_(pairs[:, 0], pairs[:, 0])])
    threaded = np.linalg.norm(template_ca[pairs[first, 1]] - template_ca[pairs[second, 1]], axis=1)
    errors = np.abs(threaded - native_distances[pairs[first, 0], pairs[second, 0]])
    return float(
        (0.75 - np.searchsorted([0.5, 1, 2, 4], errors[np.isfinite(errors)]) / 4).sum() / max(is_scored.sum(), 1)
    )


def tune_scoring_parameters(
    library: TemplateLibrary,
    entries: Sequence[CorpusChain],
    queries: Sequence[tuple[CorpusChain, QueryProfile]],
    start: ScoringParameters,
    round_count: int,
    thread_count: int,
) -> ScoringParameters:
    """Maximize the quality of the top alignments by coordinate search. Half of the queries lose their own family."""

    def list_candidates(query_index: int) -> list[int]:
        chain, profile = queries[query_index]
        indices = (hit.entry_index for hit in library.find_hits(profile, start))
        field = "family" if query_index % 2 else "id"
        return [index for index in indices if getattr(entries[index], field) != getattr(chain, field)][
            :_TUNING_HIT_COUNT
        ]

    def measure_query(query_index: int, parameters: ScoringParameters) -> float:
        table, gap_open = queries[query_index][1].build_score_table(parameters)
        aligned = [
            (*align_locally(table, library.get_entry_rows(index), gap_open, parameters.gap_extension), index)
            for index in candidates[query_index]
        ]
        ranked = zip(_RANK_WEIGHTS, sorted(aligned, key=lambda hit: -hit[0]), strict=False)
        return sum(
            weight * _measure_alignment(native_distances[query_index], entries[index].backbone[:, CA], pairs)
            for weight, (_, pairs, index) in ranked
        )

    def measure_parameters(parameters: ScoringParameters) -> float:
        return float(np.mean([*executor.map(lambda index: measure_query(index, parameters), range(len(queries)))]))

    with ThreadPoolExecutor(thread_count) as executor:
        candidates = [*executor.map(list_candidates, range(len(queries)))]
        native_distances = [compute_distances(chain.backbone[:, CA]) for chain, _ in queries]
        best, best_quality = start, measure_parameters(start)
        _logger.info("alignment quality %.4f with %s", best_quality, best)
        for factor in 1.8 ** (0.65 ** np.arange(round_count)):
            for name in vars(start):
                for multiplier in (factor, 1 / factor):
                    value = getattr(best, name) * float(multiplier)
                    trial = replace(best, **{name: min(value, 0.8) if name == "smoothing" else value})
                    if (quality := measure_parameters(trial)) > best_quality:
                        best, best_quality = trial, quality
                        break
            _logger.info("alignment quality %.4f with %s", best_quality, best)
    return best


def order_training_queries(chains: Sequence[CorpusChain]) -> list[CorpusChain]:
    """Return the chains to find templates for: validation chains, and then mostly short ones, which cost least."""
    rng = np.random.default_rng(0)
    eligible = [
        chain
        for chain in chains
        if not chain.is_reserved and len(chain.sequence) <= (640 if chain.first_chain_length else 520)
    ]
    return sorted(
        eligible, key=lambda chain: (chain.split != "validation") * len(chain.sequence) * rng.lognormal(0, 0.6)
    )


def write_training_hits(
    library: TemplateLibrary,
    network: ProfileNetwork,
    states: HiddenStateCache,
    chains: Sequence[CorpusChain],
    directory: Path,
    thread_count: int,
) -> None:
    """Search the library for each chain, without its own entry, and write the hits in shards as they finish."""
    parameters = network.get_scoring_parameters()

    def search_sequence(chain_id: str, sequence: str, profile: QueryProfile) -> list[tuple[str, LibraryHit]]:
        hits = [
            hit
            for hit in library.find_hits(profile, parameters)
            if library.names[hit.entry_index].split()[1] != chain_id
        ]
        return [(sequence, hit) for hit in hits[:_KEPT_HIT_COUNT]]

    for shard_index, shard in enumerate(batched(chains, _SHARD_SIZE, strict=False)):
        if (path := directory / f"{shard_index:03}.npz").exists():
            continue
        queries = [(chain.id, sequence) for chain in shard for sequence in dict.fromkeys(chain.split_sequence())]
        states.add_sequences([sequence for _, sequence in queries])
        with ThreadPoolExecutor(thread_count) as executor:
            futures = [
                executor.submit(
                    search_sequence,
                    chain_id,
                    sequence,
                    network.predict_profile(np.array(encode_sequence(sequence)), states.get_states([sequence])),
                )
                for chain_id, sequence in queries
            ]
        hits = [hit for future in futures for hit in future.result()]
        with open_atomically(path) as file:
            np.savez(
                file,
                sequences="\n".join(sequence for sequence, _ in hits).encode(),
                statistics=np.array(
                    [(hit.entry_index, hit.score, hit.pvalue, len(hit.pairs)) for _, hit in hits]
                ).reshape(-1, 4),
                pairs=np.concatenate([np.empty((0, 2)), *(hit.pairs for _, hit in hits)]).astype(np.int16),
            )
        _logger.info("wrote %s", path)


def read_training_hits(path: Path) -> dict[str, list[LibraryHit]]:
    """Return one shard's hits by query sequence, best first."""
    hits: dict[str, list[LibraryHit]] = {}
    with np.load(path) as arrays:
        sequences, statistics, pairs = (
            arrays["sequences"].item().decode().split(),
            arrays["statistics"],
            arrays["pairs"],
        )
    alignments = np.split(pairs, statistics[:, 3].cumsum().astype(int))[:-1]
    for sequence, (entry_index, score, pvalue, _), aligned in zip(
        sequences, statistics.tolist(), alignments, strict=True
    ):
        hits.setdefault(sequence, []).append(LibraryHit(int(entry_index), score, pvalue, aligned))
    return hits
