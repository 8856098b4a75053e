"""The training targets of the shipped networks and tables that learn from structures."""

import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.network import ALL_ATOM_ARCHITECTURE, COARSE_ARCHITECTURE, AccuracyNetwork
from foldline.allatom.engine import DEFAULT_ENGINE, load_engine
from foldline.errors import InputError
from foldline.geometry.network import GeometryArchitecture, GeometryNetwork
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import LanguageModel, load_shared_language_model
from foldline.nn.weights import load_network
from foldline.refinement.corrector import CorrectorArchitecture as CorrectorArchitecture
from foldline.refinement.corrector import CorrectorNetwork
from foldline.refinement.refiner import RefinementNetworks
from foldline.search.programs import check_programs
from foldline.training.accuracy import ALL_ATOM_SCHEDULE, COARSE_SCHEDULE, AccuracyTrainer
from foldline.training.background import fit_background
from foldline.training.cache import FeatureCache
from foldline.training.corpus import order_training_chains, read_corpus, select_held_out_chains
from foldline.training.corrector import CORRECTOR_SCHEDULE, CorrectorTrainer
from foldline.training.covariation import fit_covariation
from foldline.training.decoy_making import DecoyMaker, relax_random_decoy, select_unseen_chains
from foldline.training.decoys import DecoyCache
from foldline.training.fragments import fit_fragments
from foldline.training.geometry import FIRST_PHASE, SECOND_PHASE, THIRD_PHASE, GeometryTrainer
from foldline.training.homologues import HomologueCache
from foldline.training.loop import Trainer, TrainingSchedule
from foldline.training.margins import fit_margins, run_trial
from foldline.training.mixture import ALL_EVIDENCE, NEW_CHAINS, SEQUENCE_ALONE
from foldline.training.options import TrainingOptions
from foldline.training.projection import fit_projection, sample_pairs
from foldline.training.ramachandran import fit_ramachandran
from foldline.training.simulation import mutate_sequence
from foldline.training.trrefine import TRREFINE_SCHEDULE, TrRefineTrainer, initialize_trrefine
from foldline.weights import (
    ACCURACY,
    ACCURACY_COARSE,
    BACKGROUND,
    CORRECTOR,
    FRAGMENTS,
    GEOMETRY,
    MARGINS,
    RAMACHANDRAN,
    TRREFINE,
)

_logger = logging.getLogger(__name__)
_CACHED_CHAIN_COUNT, _NEW_CHAIN_COUNT, _SEARCHED_CHAIN_COUNT, _MAX_CHAIN_LENGTH = 4160, 2700, 11_000, 300
_DECOY_CHAIN_COUNT, _RELAXED_CHAIN_COUNT, _VALIDATION_DECOY_COUNT, _MARGIN_CHAIN_COUNT = 700, 150, 124, 60
_MODELS_PER_ROUND = {"train": 3, "validation": 6}
_PROJECTION_CHAINS = slice(0, 3600, 12)


def _run_trainer[Network: nn.Module](trainer: Trainer[Network]) -> Network:
    def log_progress(step: int) -> None:
        if step % 100 == 0:
            _logger.info("%s: step %d of %d", trainer.output_directory.name, step, trainer.schedule.steps)

    return trainer.run_training(log_progress)


class TrainingRun:
    """Each target writes to the output directory, and resumes from what is there."""

    def __init__(
        self, options: TrainingOptions, track: Callable[[Sequence[Any], str], Iterable[Any]] = lambda items, _: items
    ) -> None:
        """`track` wraps a long loop's items, with a description, to show progress."""
        self.options, self.output_directory, self._track = options, options.output_directory, track
        if options.database:
            if not options.database.is_file():
                raise InputError(f"{options.database}: there is no such FASTA file")
            check_programs("mmseqs")
        self.corpus = read_corpus(options.structure_directory)
        self._aligned, count = options.read_aligned_chains(), options.chain_count
        self._validation, order = (
            select_held_out_chains(self.corpus),
            order_training_chains(self.corpus, _MAX_CHAIN_LENGTH),
        )
        self._cached = order[: count or _CACHED_CHAIN_COUNT]
        self._searched = order[: 2 * count if count else _SEARCHED_CHAIN_COUNT]
        self._features, self._new_features = (
            FeatureCache(self.output_directory),
            FeatureCache(self.output_directory, "new_features"),
        )
        self._homologues, self._decoys = HomologueCache(self.output_directory), DecoyCache(self.output_directory)
        self._decoy_chains = [chain for chain in self._validation if "X" not in chain.sequence][
            :_VALIDATION_DECOY_COUNT
        ]
        self._decoy_chains += select_unseen_chains(self.corpus, self._cached)[:_DECOY_CHAIN_COUNT][:count]
        # The third phase learns from new chains, and from half as many that ESM-2 reads with mutations.
        decoy_clusters, new_count = {chain.cluster for chain in self._decoy_chains}, count or _NEW_CHAIN_COUNT
        self._new = [chain for chain in order[len(self._cached) :] if chain.cluster not in decoy_clusters][:new_count]
        shuffled = [self._cached[index] for index in np.random.default_rng(0).permutation(len(self._cached))]
        known = shuffled[: new_count // 2 + 1] + [chain for chain, _ in self._aligned]
        self._to_mutate = [
            chain for chain in known if len(chain.sequence) <= _MAX_CHAIN_LENGTH and "X" not in chain.sequence
        ]

    @cached_property
    def _language_model(self) -> LanguageModel:
        return load_shared_language_model(locate_esm(self.options.esm_directory))

    def _require_weights(self, installed: Path, target: str) -> Path:
        """Return this run's file with the name of `installed`."""
        if not (path := self.output_directory / installed.name).exists():
            raise InputError(f"{self.output_directory} holds no {installed.name}; run the target `{target}` first")
        return path

    def _load_geometry_network(self) -> GeometryNetwork:
        return load_network(self._require_weights(GEOMETRY, "geometry"), GeometryNetwork, GeometryArchitecture)

    def cache_features(self) -> None:
        """Fit the projection of the attention maps, and store ESM-2's features of the chains."""
        if not self._cached:
            raise InputError(f"the corpus has no training chain of at most {_MAX_CHAIN_LENGTH} residues")
        mutants = [
            replace(chain, sequence=mutate_sequence(chain.sequence, chain.create_rng())) for chain in self._to_mutate
        ]
        for cache, chains in ((self._features, self._cached), (self._new_features, self._new + mutants)):
            if missing := [chain for chain in self._validation + chains if chain not in cache]:
                if not cache.projection_path.exists():
                    sampled = self._track(self._cached[_PROJECTION_CHAINS], "sampling pairs")
                    cache.write_projection(
                        fit_projection([sample_pairs(self._language_model, chain) for chain in sampled])
                    )
                cache.add_chains(self._language_model, self._track(missing, "caching features"))

    def find_homologues(self) -> None:
        """Store the given MSAs, search the database for more, and find each chain's templates."""
        for chain, alignment in self._aligned:
            self._homologues.add_alignment(chain.id, alignment)
        if database := self.options.database:
            self._homologues.search_database(self._validation + self._searched, database)
        self._homologues.find_templates(
            self._track(self._validation + self._cached + self._new, "finding templates"), self.corpus
        )

    def train_geometry(self) -> None:
        """Fit the covariation features, and train the geometry network in three phases."""
        if not (self._validation and all(chain in self._features for chain in self._validation)):
            raise InputError(
                f"{self.output_directory} lacks the validation chains' features; run the target `features` first"
            )
        torch.manual_seed(self.options.seed)
        chains, network = self.corpus + [chain for chain, _ in self._aligned], GeometryNetwork(GeometryArchitecture())
        network.projection.copy_(self._features.read_projection())
        network.pair_input.covariation = fit_covariation(chains, self._homologues, self.options.step_count)
        for name, cache, mixture, schedule in (
            ("first_phase", self._features, SEQUENCE_ALONE, FIRST_PHASE),
            ("second_phase", self._features, ALL_EVIDENCE, SECOND_PHASE),
            ("third_phase", self._new_features, NEW_CHAINS, THIRD_PHASE),
        ):
            trainer = GeometryTrainer(
                network, chains, cache, mixture, self.output_directory / name, self._resize_schedule(schedule)
            )
            network.load_state_dict(_run_trainer(trainer).state_dict())
        shutil.copyfile(trainer.weights_path, self.output_directory / GEOMETRY.name)
        shutil.copyfile(trainer.output_directory / "curve.tsv", self.output_directory / "curve.tsv")

    def fit_ramachandran(self) -> None:
        """Fit the table of backbone torsions."""
        fit_ramachandran(self.corpus, self.output_directory / RAMACHANDRAN.name)

    def fit_background(self) -> None:
        """Fit the background distributions of the geometries."""
        fit_background(self.corpus, self.output_directory / BACKGROUND.name)

    def fit_fragments(self) -> None:
        """Build the fragment library."""
        fit_fragments(self.corpus, self.output_directory / FRAGMENTS.name)

    def make_decoys(self) -> None:
        """Fold the chains that the geometry network has not trained on, and give some of them side chains."""
        cache, chains = self._decoys, self._decoy_chains
        if not any(chain.split == "train" for chain in chains):
            raise InputError("decoys need chains that the geometry network has not seen; lower --chains")
        if missing := [chain for chain in chains if chain not in cache]:
            predictor = GeometryPredictor(
                locate_esm(self.options.esm_directory), self._require_weights(GEOMETRY, "geometry")
            )
            maker = DecoyMaker(predictor, self.corpus, self._homologues)
            for chain in self._track(missing, "folding decoys"):
                cache.write_decoys(chain, maker.make_decoys(chain, _MODELS_PER_ROUND[chain.split]))
        relaxed_ids, engine = (
            {chain.id for chain in cache.list_cached_chains(chains, "train", relaxed=True)},
            load_engine(DEFAULT_ENGINE),
        )
        for chain in self._track(cache.list_cached_chains(chains, "train")[:_RELAXED_CHAIN_COUNT], "relaxing decoys"):
            if chain.id not in relaxed_ids:
                cache.write_relaxed_model(chain, relax_random_decoy(chain, cache.read_decoys(chain), engine))

    def train_accuracy(self) -> None:
        """Train both accuracy networks on the decoys. The all-atom one starts from the geometry network's trunk."""
        torch.manual_seed(self.options.seed)
        coarse, all_atom = AccuracyNetwork(COARSE_ARCHITECTURE), AccuracyNetwork(ALL_ATOM_ARCHITECTURE)
        all_atom.trunk.load_state_dict(self._load_geometry_network().trunk.state_dict())
        self._train_on_decoys(AccuracyTrainer, [coarse], ACCURACY_COARSE, COARSE_SCHEDULE)
        self._train_on_decoys(AccuracyTrainer, [all_atom], ACCURACY, ALL_ATOM_SCHEDULE)

    def train_trrefine(self) -> None:
        """Train trRefine on the decoys, starting from the geometry network's trunk."""
        torch.manual_seed(self.options.seed)
        network = initialize_trrefine(self._load_geometry_network())
        estimator = AccuracyEstimator(self._require_weights(ACCURACY_COARSE, "accuracy"))
        self._train_on_decoys(TrRefineTrainer, [network, estimator], TRREFINE, TRREFINE_SCHEDULE)

    def train_corrector(self) -> None:
        """Train the corrector on the decoys."""
        torch.manual_seed(self.options.seed)
        self._train_on_decoys(
            CorrectorTrainer, [CorrectorNetwork(CorrectorArchitecture())], CORRECTOR, CORRECTOR_SCHEDULE
        )

    def fit_margins(self) -> None:
        """Fit refinement's margins on validation chains."""
        self._require_weights(ACCURACY, "accuracy")
        self._require_weights(CORRECTOR, "corrector")
        networks, count = (
            RefinementNetworks(self.output_directory),
            min(self.options.step_count or _MARGIN_CHAIN_COUNT, _MARGIN_CHAIN_COUNT),
        )
        chains = sorted(
            self._decoys.list_cached_chains(self._decoy_chains, "validation"), key=lambda chain: len(chain.sequence)
        )
        numbered = enumerate(self._track(chains[:count], "refining"))
        trials = [
            row
            for index, chain in numbered
            for row in run_trial(networks, chain, self._decoys.read_decoys(chain), index)
        ]
        fit_margins(trials, self.output_directory / MARGINS.name)

    def _resize_schedule(self, schedule: TrainingSchedule) -> TrainingSchedule:
        return replace(schedule, steps=self.options.step_count or schedule.steps, seed=self.options.seed)

    def _train_on_decoys(
        self,
        trainer_class: Callable[..., Trainer[Any]],
        networks: list[nn.Module | AccuracyEstimator],
        path: Path,
        schedule: TrainingSchedule,
    ) -> None:
        if not self._decoys.list_cached_chains(self._decoy_chains, "train"):
            raise InputError(f"{self.output_directory} holds no decoys; run the target `decoys` first")
        schedule = self._resize_schedule(schedule)
        trainer = trainer_class(
            *networks, self._decoy_chains, self._decoys, self.output_directory / path.stem, schedule
        )
        _run_trainer(trainer)
        shutil.copyfile(trainer.weights_path, self.output_directory / path.name)
