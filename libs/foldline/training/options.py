"""The inputs and the size of a training run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldline.core.alignment import Alignment
from foldline.errors import InputError
from foldline.training.corpus import CorpusChain, read_aligned_chains


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of `foldline train`. A size that is None is that of the shipped weights."""

    structure_directory: Path
    output_directory: Path
    predicted_directory: Path | None = None
    dimer_directory: Path | None = None
    alignment_directories: Sequence[Path] = ()
    database: Path | None = None
    esm_directory: Path | None = None
    chain_count: int | None = None
    step_count: int | None = None
    minutes: float | None = None
    seed: int = 0

    def read_aligned_chains(self) -> list[tuple[CorpusChain, Alignment]]:
        """Return the chains of `alignment_directories`, each with its MSA."""
        chains = []
        for directory in self.alignment_directories:
            if not (aligned := list(read_aligned_chains(directory))):
                raise InputError(f"{directory} holds no NAME/msa.a3m")
            chains += aligned
        return chains
