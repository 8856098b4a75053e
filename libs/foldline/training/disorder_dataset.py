"""Assembly of the disorder networks' dataset: labelled proteins, domains, unlabelled sequences and test sets."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from foldline.core.sequence import standardize_sequence
from foldline.disorder.calls import find_runs
from foldline.search.programs import run_program
from foldline.training.corpus import CorpusChain
from foldline.training.disorder_constructs import SegmentLibrary, crop_example, join_examples
from foldline.training.disorder_examples import (
    CHEMICAL_SHIFT,
    DISORDER,
    MISSING_DENSITY,
    TRANSMEMBRANE,
    Example,
    create_example,
    select_examples,
)
from foldline.training.disorder_labels import read_predicted_examples
from foldline.training.disorder_sets import read_labelled_proteins

REPORTING_SETS = ("paper16", "chezod117", "caid2_disorder_pdb", "caid2_disorder_nox", "nmr_rmsf")
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
# Human single-pass proteins: the residues before, in and after the transmembrane helix.
MEMBRANE_PROTEINS = {
    "VAMP2": (
        "MSATAATAPPAAPAGEGGPPAPPPNLTSNRRLQQTQAQVDEVVDIMRVNVDKVLERDQKLSELDDRADALQAGASQFETSAAKLKRKYWWKNLK",
        "MMIILGVICAIILIIIIVYF",
        "ST",
    ),
    "CD3zeta": (
        "MKWKALFTAAILQAQLPITEAQSFGLLDPK",
        "LCYLLDGILFIYGVILTALFL",
        "RVKFSRSADAPAYQQGQNQLYNELNLGRREEYDVLDKRRGRDPEMGGKPQRRKNPQEGLYNELQKD"
        "KMAEAYSEIGMKGERRRGKGHDGLYQGLSTATKDTYDALHMQALPPR",
    ),
    "APP-C99": (
        "DAEFRHDSGYEVHHQKLVFFAEDVGSNKGA",
        "IIGLMVGGVVIATVIVITLVML",
        "KKKQYTSIHHGVVEVDAAVTPEERHLSKMQQNGYENPTYKFFEQMQN",
    ),
    "glycophorin-A": (
        "MYGKIIFVLLLSEIVSISASSTTGVAMHTSTSSSVTKSYISSQTNDTHKRDTYAATPRAHEVSEISVRTVYPPEEETGERVQLAHHFSEPE",
        "ITLIIFGVMAGVIGTILLISYGI",
        "RRLIKKSPSDVKPLPSPDTDVPLSSVEIENPETSDQ",
    ),
}
_DATABASE_SAMPLE_SIZE, _MAX_DATABASE_CROP, _MIN_DATABASE_LENGTH = 60_000, 700, 50
_DOMAIN_LENGTHS, _MIN_CONTACTS_PER_RESIDUE = range(40, 401), 0.5
_TEST_DOMAIN_COUNT, _MAX_TEST_DOMAIN_LENGTH = 100, 200


def read_experimental_examples(directory: Path) -> Iterator[Example]:
    """Yield the proteins labelled by NMR chemical shifts or by missing electron density."""
    for source, column in (("chezod", CHEMICAL_SHIFT), ("pdb_missing", MISSING_DENSITY)):
        for protein in read_labelled_proteins(directory, f"train_{source}"):
            split = "validation" if protein.is_validation else "train"
            columns = dict.fromkeys((DISORDER, column), protein.labels)
            yield create_example(protein.id, source, split, standardize_sequence(protein.sequence), columns)


def select_domains(corpus: Sequence[CorpusChain]) -> list[Example]:
    """Return a compact, fully resolved chain of each sequence cluster, labelled as ordered."""
    chains = {
        chain.cluster: chain
        for chain in corpus
        if len(chain.sequence) in _DOMAIN_LENGTHS
        and chain.contacts_per_residue >= _MIN_CONTACTS_PER_RESIDUE
        and np.isfinite(chain.backbone).all()
    }
    return [
        create_example(chain.id, "domain", chain.split, chain.sequence, {DISORDER: np.zeros(len(chain.sequence))})
        for chain in chains.values()
    ]


def read_labelled_examples(
    labels_directory: Path, predicted_directory: Path, corpus: Sequence[CorpusChain]
) -> list[Example]:
    """Return the experimentally labelled proteins, the predicted chains and the domains, of all splits."""
    return [
        *read_experimental_examples(labels_directory),
        *read_predicted_examples(predicted_directory),
        *select_domains(corpus),
    ]


def build_test_examples(examples: Sequence[Example], labels_directory: Path) -> list[Example]:
    """Return the reporting sets that `labels_directory` has, test domains with a tail, and transmembrane helices."""
    tests = [
        create_example(protein.id, name, "test", standardize_sequence(protein.sequence), {DISORDER: protein.labels})
        for name in REPORTING_SETS
        if (labels_directory / f"{name}.fasta").is_file()
        for protein in read_labelled_proteins(labels_directory, name)
    ]
    rng = np.random.default_rng(0)
    library = SegmentLibrary.from_examples(select_examples(examples, "test", "domain", "predicted"))
    domains = [domain for domain in library.domains if len(domain.sequence) <= _MAX_TEST_DOMAIN_LENGTH]
    domains = [domains[index] for index in rng.permutation(len(domains))[:_TEST_DOMAIN_COUNT]]
    ubiquitin = create_example("ubiquitin", "ubiquitin", "test", UBIQUITIN, {DISORDER: np.zeros(len(UBIQUITIN))})
    for domain in [*domains, *[ubiquitin] * 10] if library.tails else ():
        segments = [domain, library.sample_segment("T", rng)][:: rng.choice([1, -1])]
        tests.append(join_examples(domain.id, f"{domain.source}_with_tail", "test", segments))
    for name, (prefix, helix, suffix) in MEMBRANE_PROTEINS.items():
        marks = np.repeat([0.0, 1.0, 0.0], [len(prefix), len(helix), len(suffix)])
        tests.append(create_example(name, "single_pass", "test", prefix + helix + suffix, {TRANSMEMBRANE: marks}))
    # Helices of chains that have at most two are the hard cases: the rest of such a chain is often disordered.
    predicted = select_examples(examples, "test", "predicted")
    return tests + [example for example in predicted if 0 < len(find_runs(example.targets[:, TRANSMEMBRANE] == 1)) <= 2]


def sample_database(path: Path, rng: np.random.Generator, count: int) -> list[Example]:
    """Return unlabelled crops of `count` sequences of a FASTA file.

    Sequences rich in S, P and Q are sampled more often, since most of Swiss-Prot is folded bacterial enzymes.
    """
    sequences = ["".join(record.splitlines()[1:]) for record in path.read_text().split("\n>")]
    sequences = [sequence for sequence in sequences if len(sequence) >= _MIN_DATABASE_LENGTH]
    fractions = np.array([sum(map(sequence.count, "SPQ")) / len(sequence) for sequence in sequences])
    priorities = rng.exponential(size=len(sequences)) / np.clip(fractions, 0.11, 0.21) ** 5
    examples = []
    for index in rng.permutation(np.argsort(priorities)[:count]):
        example = create_example(str(index), "database", "train", standardize_sequence(sequences[index]), {})
        excess = max(len(example.sequence) - _MAX_DATABASE_CROP, 0)
        start = int(np.clip(rng.integers(-excess, 2 * excess + 1), 0, excess))  # two crops in three keep a terminus
        examples.append(crop_example(example, slice(start, start + _MAX_DATABASE_CROP)))
    return examples


def _run_mmseqs(command: str, output_name: str, **inputs: Sequence[Example]) -> set[int]:
    """Run `command` on a FASTA file for each of `inputs`, and return the indices in the output's first column."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for stem, examples in inputs.items():
            records = (f">{index}\n{example.sequence}\n" for index, example in enumerate(examples))
            (directory / f"{stem}.fasta").write_text("".join(records))
        run_program("mmseqs", *command.split(), working_directory=directory)
        return {int(line.split()[0]) for line in (directory / output_name).read_text().splitlines()}


def remove_redundant(examples: Sequence[Example]) -> list[Example]:
    """Return one example of each cluster at 50% sequence identity, in the original order."""
    command = "easy-linclust all.fasta out tmp --min-seq-id 0.5 -c 0.6 --cov-mode 1"
    return [examples[index] for index in sorted(_run_mmseqs(command, "out_cluster.tsv", all=examples))]


def remove_homologs(examples: Sequence[Example], held_out: Sequence[Example]) -> list[Example]:
    """Return the examples that MMseqs2 aligns to no `held_out` sequence at 30% identity and an E-value of 0.001."""
    command = "easy-search query.fasta target.fasta hits tmp -s 4 -e 1e-3 --min-seq-id 0.3 --format-output target"
    queries = list({example.sequence: example for example in held_out}.values())
    homologs = _run_mmseqs(command, "hits", query=queries, target=examples)
    return [example for index, example in enumerate(examples) if index not in homologs]


def build_dataset(
    labels_directory: Path,
    predicted_directory: Path,
    corpus: Sequence[CorpusChain],
    database_path: Path | None,
) -> list[Example]:
    """Return all examples. No training example is a detected homolog of a test or labelled validation example."""
    examples = read_labelled_examples(labels_directory, predicted_directory, corpus)
    tests = build_test_examples(examples, labels_directory)
    training = [example for example in examples if example.split == "train"]
    if database_path:
        training += remove_redundant(sample_database(database_path, np.random.default_rng(0), _DATABASE_SAMPLE_SIZE))
    held_out = tests + select_examples(examples, "validation", "chezod", "pdb_missing")
    return (
        remove_homologs(training, held_out) + [example for example in examples if example.split == "validation"] + tests
    )


def limit_examples(examples: Sequence[Example], count: int) -> list[Example]:
    """Return the first `count` examples of each source and split, for a short trial run."""
    groups: dict[tuple[str, str], list[Example]] = {}
    for example in examples:
        groups.setdefault((example.source, example.split), []).append(example)
    return [example for group in groups.values() for example in group[:count]]
