"""The MSAs and templates of training chains, one file per chain."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from foldline.core.alignment import Alignment
from foldline.core.files import write_atomically
from foldline.core.msa import Msa
from foldline.core.template import Template
from foldline.formats.a3m import parse_a3m
from foldline.formats.templates import read_templates, write_templates
from foldline.search.chain_library import ChainLibrary
from foldline.search.profiles import build_profile
from foldline.search.programs import run_program
from foldline.training.corpus import CorpusChain

_MIN_ROW_COUNT = 16


class HomologueCache:
    """The directories `alignments/` and `templates/` of a training run."""

    def __init__(self, directory: Path) -> None:
        self.alignments, self.templates = directory / "alignments", directory / "templates"

    def has_msa(self, chain: CorpusChain) -> bool:
        """Return whether an MSA of `chain` is stored."""
        return (self.alignments / f"{chain.id}.a3m").exists()

    def has_templates(self, chain: CorpusChain) -> bool:
        """Return whether templates of `chain` are stored."""
        return (self.templates / f"{chain.id}.npz").exists()

    def read_alignment(self, chain: CorpusChain) -> Alignment:
        """Return the stored alignment, or else the sequence alone."""
        if not self.has_msa(chain):
            return Alignment.from_sequence(chain.sequence)
        lines = (self.alignments / f"{chain.id}.a3m").read_text().splitlines()
        return Alignment([line[1:] for line in lines[::2]], lines[1::2])

    def read_msa(self, chain: CorpusChain) -> Msa:
        """Return `read_alignment` as arrays."""
        return Msa.from_alignment(self.read_alignment(chain))

    def read_templates(self, chain: CorpusChain) -> list[Template]:
        """Return the stored templates, best first."""
        return read_templates((self.templates / f"{chain.id}.npz").read_bytes(), len(chain.sequence))

    def add_alignment(self, name: str, alignment: Alignment) -> None:
        """Store the distinct rows of `alignment`, unless they are too few to train on."""
        alignment = alignment.select_rows(Msa.from_alignment(alignment).select_distinct_rows(0.95, len(alignment.rows)))
        if len(alignment.rows) >= _MIN_ROW_COUNT:
            write_atomically(self.alignments / f"{name}.a3m", alignment.to_a3m().encode())

    def search_database(self, chains: list[CorpusChain], database: Path) -> None:
        """Store the MSAs from two iterations of MMseqs2, which searches thousands of chains at once."""
        finished = self.alignments / ".searched"
        key = json.dumps([str(database.resolve()), *(chain.id for chain in chains)])
        if finished.exists() and finished.read_text() == key:
            return
        self.alignments.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.alignments.parent) as name:
            scratch = Path(name)
            (scratch / "q.fasta").write_text("".join(f">{chain.id}\n{chain.sequence}\n" for chain in chains))
            (scratch / f"t{''.join(database.suffixes)}").symlink_to(database.absolute())
            for command in (
                "createdb q.fasta q",
                f"createdb t{''.join(database.suffixes)} targets",
                "search q targets hits tmp --num-iterations 2 -s 5.7 -e 1e-3 --max-seqs 500 -a",
                "result2msa q targets hits msa --msa-format-mode 5 --threads 1",
            ):
                run_program("mmseqs", *command.split(), working_directory=scratch)
            for text in filter(None, (scratch / "msa").read_text().split("\0")):
                alignment = parse_a3m(text)
                self.add_alignment(alignment.names[0].split()[0], alignment)
        write_atomically(finished, key.encode())

    def find_templates(self, chains: Iterable[CorpusChain], corpus: list[CorpusChain]) -> None:
        """Store each chain's hits among the training chains and the other chains of its own split."""
        libraries: dict[str, ChainLibrary] = {}
        for chain in chains:
            if chain.split not in libraries:
                libraries[chain.split] = build_chain_library(
                    [known for known in corpus if known.split in ("train", chain.split)]
                )
            if not self.has_templates(chain):
                hits = libraries[chain.split].search_templates(build_profile(self.read_alignment(chain)))
                if others := [template for template in hits if template.name != chain.id]:
                    write_atomically(self.templates / f"{chain.id}.npz", write_templates(others))


def build_chain_library(chains: list[CorpusChain]) -> ChainLibrary:
    """Return `chains` in a form that a profile can search."""
    names, sequences = [chain.id for chain in chains], [chain.sequence for chain in chains]
    return ChainLibrary(names, sequences, lambda index: chains[index].backbone)
