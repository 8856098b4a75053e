"""The targets of `foldline train` that learn from disorder labels."""

from pathlib import Path

from safetensors.numpy import load_file, save

from foldline.allatom.tmol_engine import TmolEngine
from foldline.core.files import write_atomically
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import load_shared_language_model
from foldline.search.programs import check_programs
from foldline.training.corpus import CorpusChain
from foldline.training.disorder import DATASET_FILE, DisorderTrainer
from foldline.training.disorder_dataset import build_dataset, limit_examples
from foldline.training.disorder_examples import load_examples, save_examples
from foldline.training.order_score import compute_mean_energy_terms, fit_order_score, select_fitting_proteins
from foldline.weights import GEOMETRY, ORDER_SCORE
from foldline_services.cli.progress import console, track_progress
from foldline_services.runtime.settings import load_settings


class DisorderTraining:
    """Runs the library's disorder training. Predicted structures are in `predicted`, beside `labels_directory`."""

    def __init__(
        self,
        labels_directory: Path,
        corpus: list[CorpusChain],
        output_directory: Path,
        chain_count: int | None,
        step_count: int | None,
        seed: int,
        database_path: Path | None = None,
    ) -> None:
        check_programs("mmseqs")
        self._labels_directory, self._corpus, self._database_path = labels_directory, corpus, database_path
        self._output_directory, self._chain_count = output_directory, chain_count
        self._step_count, self._seed = step_count, seed
        self._fitting_proteins = select_fitting_proteins(labels_directory)[:chain_count]

    def fit_order_score_weights(self) -> None:
        """Fit `order_score.json`, with this run's geometry network if it has one and otherwise with the shipped one."""
        trained_path = self._output_directory / GEOMETRY.name
        weights_path = trained_path if trained_path.exists() else GEOMETRY
        predictor, engine, terms = GeometryPredictor(locate_esm(load_settings().esm), weights_path), TmolEngine(), []
        for protein in track_progress(self._fitting_proteins, "folding and scoring"):
            if not (path := self._output_directory / "energy_terms" / f"{protein.id}.safetensors").exists():
                geometry = predictor.predict_geometry(protein.sequence).geometry
                write_atomically(path, save(compute_mean_energy_terms(protein.sequence, geometry, engine, self._seed)))
            terms.append(load_file(path))
        output_path = self._output_directory / ORDER_SCORE.name
        accuracy = fit_order_score(terms, self._fitting_proteins, engine.energy_function, output_path)
        console.print(f"balanced accuracy on the fitted residues: {accuracy:.1%}")

    def train_disorder_networks(self) -> None:
        """Build the dataset unless the output directory has it, and train both networks."""
        if not (path := self._output_directory / DATASET_FILE).exists():
            predicted_directory = self._labels_directory.resolve().with_name("predicted")
            save_examples(
                build_dataset(self._labels_directory, predicted_directory, self._corpus, self._database_path), path
            )
        examples = load_examples(path)
        DisorderTrainer(
            limit_examples(examples, self._chain_count) if self._chain_count else examples,
            load_shared_language_model(locate_esm(load_settings().esm)).compute_hidden_states,
            self._output_directory,
            console.print,
            seed=self._seed,
            step_count=self._step_count,
        ).train_networks()
