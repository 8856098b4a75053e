"""The geometry network's training mixture: which chains, with which evidence, how often."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from foldline.core.template import Template
from foldline.errors import InputError
from foldline.geometry.covariation import Covariation
from foldline.geometry.evidence import Evidence, LanguageFeatures
from foldline.structure.backbone import compute_distances, compute_virtual_cb
from foldline.training.cache import FeatureCache
from foldline.training.corpus import CorpusChain, select_held_out_chains
from foldline.training.examples import CropExample, draw_crop, draw_epoch, fade_attention, make_example, subsample_msa
from foldline.training.homologues import HomologueCache
from foldline.training.simulation import simulate_msa

_MAX_TEMPLATE_COUNT = 10
_PROBE_CHAIN_COUNT = 60


@dataclass(frozen=True, kw_only=True)
class MixtureComponent:
    """One kind of training example."""

    name: str
    sampling_weights: tuple[float, float]  # of the crops, at the start of the run and at its end
    split: str = "train"
    language: bool = True
    msa: Literal["none", "real", "simulated", "any"] = "none"
    templates: bool = False
    fading_probability: float = 0  # that a crop's attention is faded
    easy_chain_skip_probability: float = 0  # of skipping a chain whose contacts the language model knows


SEQUENCE_ALONE = (MixtureComponent(name="sequence", sampling_weights=(1, 1), fading_probability=0.25),)
# Without the language model, the network has to learn covariation, and can see chains that are not cached.
ALL_EVIDENCE = (
    MixtureComponent(
        name="sequence", sampling_weights=(0.14, 0.28), fading_probability=0.15, easy_chain_skip_probability=0.6
    ),
    MixtureComponent(
        name="real MSA",
        sampling_weights=(0.08, 0.12),
        msa="real",
        fading_probability=0.6,
        easy_chain_skip_probability=0.6,
    ),
    MixtureComponent(
        name="simulated MSA",
        sampling_weights=(0.14, 0.24),
        msa="simulated",
        fading_probability=0.35,
        easy_chain_skip_probability=0.8,
    ),
    MixtureComponent(name="real MSA alone", sampling_weights=(0.11, 0.05), language=False, msa="real"),
    MixtureComponent(name="deep MSA alone", sampling_weights=(0.11, 0.08), language=False, msa="real", split="aligned"),
    MixtureComponent(name="simulated MSA alone", sampling_weights=(0.24, 0.08), language=False, msa="simulated"),
    MixtureComponent(
        name="templates", sampling_weights=(0.18, 0.15), msa="any", templates=True, fading_probability=0.25
    ),
)
# For new chains and mutated ones, which are hard enough with less fading.
NEW_CHAINS = (
    MixtureComponent(
        name="sequence", sampling_weights=(0.2, 0.24), fading_probability=0.1, easy_chain_skip_probability=0.5
    ),
    MixtureComponent(
        name="real MSA",
        sampling_weights=(0.11, 0.13),
        msa="real",
        fading_probability=0.4,
        easy_chain_skip_probability=0.5,
    ),
    MixtureComponent(
        name="deep MSA", sampling_weights=(0.01, 0.04), msa="real", split="aligned", fading_probability=0.5
    ),
    MixtureComponent(
        name="simulated MSA",
        sampling_weights=(0.22, 0.26),
        msa="simulated",
        fading_probability=0.25,
        easy_chain_skip_probability=0.7,
    ),
    MixtureComponent(name="real MSA alone", sampling_weights=(0.14, 0.07), language=False, msa="real"),
    MixtureComponent(name="deep MSA alone", sampling_weights=(0.03, 0.03), language=False, msa="real", split="aligned"),
    MixtureComponent(name="simulated MSA alone", sampling_weights=(0.18, 0.1), language=False, msa="simulated"),
    MixtureComponent(
        name="templates", sampling_weights=(0.11, 0.13), msa="any", templates=True, fading_probability=0.2
    ),
)


class MixtureSampler:
    """Samples what the caches hold at the start of each component's epoch, so they may still be filling."""

    def __init__(
        self,
        chains: list[CorpusChain],
        cache: FeatureCache,
        components: tuple[MixtureComponent, ...],
        covariation: Covariation,
    ) -> None:
        self.chains = {chain.id: chain for chain in chains}
        self.cache, self.homologues, self.covariation = cache, HomologueCache(cache.directory), covariation
        self.components = [component for component in components if self._list_suitable_chains(component)]
        if not any(component.language for component in self.components):
            raise InputError(f"{cache.directory} holds no training chain's features")
        self.validation = [chain for chain in select_held_out_chains(chains) if chain in cache]

    def _list_suitable_chains(self, component: MixtureComponent) -> list[CorpusChain]:
        return [
            chain
            for chain in self.chains.values()
            if chain.split == component.split
            and (chain in self.cache if component.language else component.msa == "real" or chain.profile is not None)
            and (component.msa != "real" or self.homologues.has_msa(chain))
            and (not component.templates or self.homologues.has_templates(chain))
        ]

    def draw_example(
        self,
        pending_ids: dict[str, list[str]],
        progress: float,
        size: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> tuple[MixtureComponent, CropExample]:
        """Return a component and a crop of it. `pending_ids` holds the rest of each component's epoch."""
        sampling_weights = np.array(
            [np.interp(progress, (0, 1), component.sampling_weights) for component in self.components]
        )
        component = self.components[rng.choice(len(sampling_weights), p=sampling_weights / sampling_weights.sum())]
        while True:
            if not pending_ids.get(component.name):
                pending_ids[component.name] = [
                    chain.id for chain in draw_epoch(self._list_suitable_chains(component), rng)
                ]
            chain = self.chains[pending_ids[component.name].pop()]
            language = self.cache.read_features(chain) if component.language else None
            templates = self._draw_templates(chain, rng) if component.templates else []
            is_easy = (
                language
                and rng.random() < component.easy_chain_skip_probability
                and rng.random() < self._measure_ease(chain, language)
            )
            is_uninformative = (
                templates and min(template.pvalue for template in templates) > 1e-6 and rng.random() < 0.7
            )
            if not is_easy and not is_uninformative:
                break

        if language and rng.random() < component.fading_probability:
            language = fade_attention(language, rng, lowest=0 if component.msa == "none" else 1)
        rows, msa = draw_crop(chain, size, rng), None
        depth = int(np.clip(rng.lognormal(5, 1.1), 4, 1000))
        if component.msa == "simulated":
            msa = simulate_msa(chain, rows, min(depth, 600), self.covariation, rng)
        elif component.msa == "real" or (component.msa == "any" and rng.random() < 0.7):
            msa = subsample_msa(self.homologues.read_msa(chain), depth, rng)
        return component, make_example(chain, Evidence(chain.sequence, language, msa, templates), rows, device)

    def _draw_templates(self, chain: CorpusChain, rng: np.random.Generator) -> list[Template]:
        """Return random hits, remote and wrong ones included. The best is usually among them."""
        hits = self.homologues.read_templates(chain)
        selected = rng.permutation(len(hits))[: min(rng.geometric(0.3), _MAX_TEMPLATE_COUNT)]
        if 0 not in selected and rng.random() < 0.6:
            selected[0] = 0
        templates = [hits[index] for index in selected]
        # A related sequence need not have the same shape, so now and then good scores come with the wrong member.
        if rng.random() < 0.04:
            templates[0] = replace(templates[0], backbone=self._draw_wrong_backbone(templates[0], rng))
        return templates

    def _draw_wrong_backbone(self, template: Template, rng: np.random.Generator) -> np.ndarray:
        length = len(template.sequence)
        others = [chain for chain in self.chains.values() if chain.split == "train" and len(chain.sequence) >= length]
        return np.where(template.matched[:, None, None], others[rng.integers(len(others))].backbone[:length], np.nan)

    @cached_property
    def _probe(self) -> Tensor:
        """The combination of attention channels that best tells contacts."""
        chains = [chain for chain in self.chains.values() if chain.split == "train" and chain in self.cache]
        pairs = [_select_distant_pairs(chain, self.cache.read_features(chain)) for chain in chains[:_PROBE_CHAIN_COUNT]]
        x, y = (torch.cat(parts).double() for parts in zip(*pairs, strict=True))
        x -= x.mean(0)
        return torch.linalg.solve(x.T @ x + torch.eye(x.shape[1]), x.T @ y).float()

    def _measure_ease(self, chain: CorpusChain, language: LanguageFeatures) -> float:
        """Return the fraction of the contacts that attention reveals, where finding 60% counts as all."""
        x, contacts = _select_distant_pairs(chain, language)
        count = int(contacts.sum())
        return float(contacts[(x @ self._probe).topk(count).indices].sum()) / count / 0.6 if count > 10 else 1

    def iterate_validation_examples(self, device: torch.device) -> Iterator[tuple[str, CropExample]]:
        """Yield each whole validation chain, with each kind of real evidence that it has and that is trained on."""
        uses_msas = any(component.msa != "none" for component in self.components)
        for chain in self.validation:
            evidence = {"sequence": Evidence(chain.sequence, self.cache.read_features(chain))}
            if uses_msas and self.homologues.has_msa(chain):
                evidence["msa"] = replace(evidence["sequence"], msa=self.homologues.read_msa(chain))
                evidence["msa_alone"] = replace(evidence["msa"], language=None)
            if uses_msas and self.homologues.has_templates(chain):
                evidence["templates"] = replace(evidence["sequence"], templates=self.homologues.read_templates(chain))
            for name, member in evidence.items():
                yield name, make_example(chain, member, np.arange(len(chain.sequence)), device)


def _select_distant_pairs(chain: CorpusChain, language: LanguageFeatures) -> tuple[Tensor, Tensor]:
    distance = torch.from_numpy(compute_distances(compute_virtual_cb(chain.backbone)))
    i, j = distance.isfinite().triu(12).nonzero().T
    return language.attention[i, j] + language.attention[j, i], distance[i, j] < 8
