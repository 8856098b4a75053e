"""The training targets that use every training structure: the template library, and the second geometry network."""

import os
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from foldline.core.sequence import encode_sequence
from foldline.errors import InputError
from foldline.geometry.network import GeometryArchitecture, GeometryNetwork
from foldline.nn.device import select_device
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import LanguageModel, load_shared_language_model
from foldline.nn.weights import load_network, save_network
from foldline.search.library import TemplateLibrary
from foldline.search.profile_network import ProfileArchitecture, ProfileNetwork
from foldline.search.score_tables import ScoringParameters
from foldline.training import library
from foldline.training.corpus import CorpusChain, read_corpus, select_held_out_chains
from foldline.training.homologues import HomologueCache
from foldline.training.options import TrainingOptions
from foldline.training.second_geometry.network import SecondGeometryArchitecture, SecondGeometryNetwork
from foldline.training.second_geometry.trainer import SecondGeometrySchedule, SecondGeometryTrainer
from foldline.weights import GEOMETRY, TEMPLATE_LIBRARY, TEMPLATE_SEARCH

_PROFILE_CHAIN_COUNT, _PROFILE_STEP_COUNT = 300, 350
_TUNING_QUERY_COUNT, _TUNING_ROUND_COUNT = 100, 3
_CPU_PAIRS_PER_BATCH, _CPU_PADDED_LENGTHS = 16_000, tuple(range(48, 449, 16))


class LibraryRun:
    """Each target writes to the output directory, and resumes from what is there."""

    def __init__(self, options: TrainingOptions) -> None:
        self._options, self._thread_count = options, os.process_cpu_count() or 1
        self._library_path = options.output_directory / TEMPLATE_LIBRARY.name
        self._network_path = options.output_directory / TEMPLATE_SEARCH.name

    @cached_property
    def _language_model(self) -> LanguageModel:
        return load_shared_language_model(locate_esm(self._options.esm_directory))

    def _read_structures(self, unbroken: bool) -> list[CorpusChain]:
        options = self._options
        directories = filter(None, (options.structure_directory, options.predicted_directory, options.dimer_directory))
        chains = [chain for directory in directories for chain in read_corpus(directory, unbroken)]
        if not any(chain.split == "train" for chain in chains):
            raise InputError(f"{options.structure_directory} has no training chain")
        return chains

    def build_library(self) -> None:
        """Build the template library, train its search, and tune the search on chains that it was not trained on."""
        entries = list(library.select_library_entries(self._read_structures(unbroken=False)))
        if not self._library_path.exists():
            library.build_library(entries, select_device(), self._thread_count).write_file(self._library_path)
        if self._network_path.exists():
            return
        templates, states = (
            TemplateLibrary.from_file(self._library_path),
            library.HiddenStateCache(self._language_model),
        )
        by_family = {
            entry.family: index
            for index, entry in enumerate(entries)
            if entry.profile is not None and 70 <= len(entry.sequence) <= 200 and entry.contacts_per_residue >= 0.8
        }
        indices = np.random.default_rng(0).permutation([*by_family.values()] or range(len(entries))).tolist()
        indices = indices[: (self._options.chain_count or _PROFILE_CHAIN_COUNT) + _TUNING_QUERY_COUNT]
        query_count = min(_TUNING_QUERY_COUNT, len(indices) // 2)
        states.add_sequences([entries[index].sequence for index in indices])
        step_count = self._options.step_count or _PROFILE_STEP_COUNT
        network = library.train_profile_network(templates, entries, indices[query_count:], states, step_count)
        queries = [
            (
                chain,
                network.predict_profile(np.array(encode_sequence(chain.sequence)), states.get_states([chain.sequence])),
            )
            for chain in (entries[index] for index in indices[: query_count or 1])
        ]
        parameters = library.tune_scoring_parameters(
            templates, entries, queries, ScoringParameters(), _TUNING_ROUND_COUNT, self._thread_count
        )
        network.scoring.copy_(torch.tensor([*vars(parameters).values()]))
        save_network(network, self._network_path)

    def train_second_geometry(self) -> None:
        """Find each structure's templates, and train the second geometry network with ESM-2 in the loop."""
        options, aligned = self._options, self._options.read_aligned_chains()
        structures, homologues = self._read_structures(unbroken=True), HomologueCache(options.output_directory)
        chains = select_held_out_chains(structures)[: options.chain_count]
        chains += sorted(
            (chain for chain in structures if chain.split == "train"), key=lambda chain: len(chain.sequence)
        )[: options.chain_count]
        chains += [chain for chain, _ in aligned]
        for chain, alignment in aligned:
            homologues.add_alignment(chain.id, alignment)

        is_built = self._library_path.exists() and self._network_path.exists()
        library_path, network_path = (
            (self._library_path, self._network_path) if is_built else (TEMPLATE_LIBRARY, TEMPLATE_SEARCH)
        )
        library.write_training_hits(
            TemplateLibrary.from_file(library_path),
            load_network(network_path, ProfileNetwork, ProfileArchitecture).to(select_device()),
            library.HiddenStateCache(self._language_model),
            library.order_training_queries(chains),
            hit_directory := options.output_directory / "hits",
            self._thread_count,
        )

        torch.manual_seed(options.seed)
        network = SecondGeometryNetwork(SecondGeometryArchitecture())
        installed = load_network(GEOMETRY, GeometryNetwork, GeometryArchitecture).pair_input
        network.couplings.covariation.load_state_dict(installed.covariation.state_dict())
        network.couplings.projection.load_state_dict(installed.couplings.state_dict())
        schedule = SecondGeometrySchedule(seed=options.seed, seconds=options.minutes and 60 * options.minutes)
        schedule = replace(schedule, step_count=options.step_count or schedule.step_count)
        if select_device().type == "cuda":
            schedule = replace(schedule, worker_count=max(2 * self._thread_count // 3, 1))
        else:
            schedule = replace(schedule, pairs_per_batch=_CPU_PAIRS_PER_BATCH, padded_lengths=_CPU_PADDED_LENGTHS)
        trainer = SecondGeometryTrainer(
            network, self._language_model, options.output_directory / "second_geometry", schedule
        )
        msas = {chain.id: homologues.read_msa(chain) for chain in chains if homologues.has_msa(chain)}
        trainer.train_network(chains, msas, library_path, hit_directory)
        trainer.export_network(options.output_directory / "second_geometry.safetensors")
