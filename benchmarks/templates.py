"""What templates add to `fast`, on the corpus's pairs of query and template, with our own search finding them."""

from pathlib import Path

import numpy as np
import typer

from benchmarks.common import run_foldline, use_temporary_home
from benchmarks.targets import read_table
from foldline import predict_structure
from foldline.core.alignment import Alignment
from foldline.core.sequence import RESIDUE_NAMES, encode_sequence
from foldline.formats.traces import parse_traces
from foldline.search.profiles import build_profile
from foldline.structure.backbone import BACKBONE_ATOMS, CA
from foldline.structure.compare import compare_coordinates
from foldline.training.corpus import CorpusChain, read_corpus
from foldline.training.homologues import build_chain_library


def format_pdb(chain: CorpusChain) -> str:
    """Return the backbone of `chain` as PDB text."""
    names = [(*RESIDUE_NAMES, "UNK")[code] for code in encode_sequence(chain.sequence)]
    return "".join(
        f"ATOM      1  {atom:3} {name} A{number:4}    {x:8.2f}{y:8.2f}{z:8.2f}\n"
        for number, (name, atoms) in enumerate(zip(names, chain.backbone.tolist(), strict=True), 1)
        for atom, (x, y, z) in zip(BACKBONE_ATOMS, atoms, strict=True)
        if x == x
    )


def build_template_database(chains: list[CorpusChain], scratch: Path) -> Path:
    (scratch / "pdb").mkdir()
    for chain in chains:
        (scratch / "pdb" / f"{chain.id}.pdb").write_text(format_pdb(chain))
    run_foldline("database", "build", scratch / "pdb", "-o", scratch / "database")
    return scratch / "database"


def run_fast(
    name: str, queries: list[CorpusChain], databases: list[Path], forced: dict[str, CorpusChain], scratch: Path
) -> None:
    scores = []
    for query in queries:
        templates = [scratch / "template.pdb"] * (query.id in forced)
        for path in templates:
            path.write_text(format_pdb(forced[query.id]))
        options = {"databases": databases, "templates": templates, "no_templates": not (databases or templates)}
        result = predict_structure(query.sequence.replace("X", "A"), preset="fast", progress=False, **options)
        model = parse_traces(result.models[0].pdb.decode())["A"]
        scores.append(compare_coordinates(model.coordinates, query.backbone[:, CA]).gdt_ts)
        print(name, query.id, len(query.sequence), f"{scores[-1]:.1f}", sep="\t", flush=True)
    print(f"{name}: {len(scores)} queries, GDT-TS {np.mean(scores):.1f}", flush=True)


def draw_unrelated_templates(queries: list[CorpusChain], training: list[CorpusChain]) -> dict[str, CorpusChain]:
    unrelated, rng = {}, np.random.default_rng(0)
    for query in queries:
        profile = build_profile(Alignment.from_sequence(query.sequence.replace("X", "A")))
        while query.id not in unrelated:  # no training chain is of a query's family
            if build_chain_library([chain := training[rng.integers(len(training))]]).align_chains(profile):
                unrelated[query.id] = chain
    return unrelated


def main(shared: Path, split: str = "test", search: bool = True, controls: bool = True) -> None:
    """`search` runs with the library and the pairs' templates; `controls` with none, and with an unrelated one."""
    directory = shared / "data/structures"
    corpus = {chain.id: chain for chain in read_corpus(directory, unbroken=False)}
    pairs = [row for row in read_table(directory / "template_pairs.tsv") if row["split"] == split]
    queries = [corpus[row["query"]] for row in pairs]
    training = [chain for chain in corpus.values() if chain.split == "train"]
    with use_temporary_home() as scratch:
        if search:
            database = build_template_database([corpus[row["template"]] for row in pairs], scratch)
            run_fast("templates", queries, [database], {}, scratch)
        if controls:
            run_fast("no template", queries, [], {}, scratch)
            run_fast("an unrelated template", queries, [], draw_unrelated_templates(queries, training), scratch)


if __name__ == "__main__":
    typer.run(main)
