"""Users' MSAs, templates and restraints: checked, matched to targets, and named by their content."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from foldline.core.artifacts import Artifact
from foldline.core.sequence import sanitize_name
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.alignment_matching import find_alignment_match, find_closest_sequence, require_alignment_match
from foldline.formats.alignments import AlignmentFile, parse_alignment_file, read_alignment_file
from foldline.formats.restraints import read_restraint_length, read_restraints
from foldline.formats.targets import (
    ALIGNMENT_SUFFIXES,
    FASTA_SUFFIXES,
    filter_by_suffix,
    list_files,
    strip_compression_suffix,
)
from foldline.formats.text import prefix_errors, read_text
from foldline.formats.traces import parse_template_chains
from foldline.pipeline.spec import StructureFile, format_label

type ArtifactsByName = dict[str, list[Artifact]]

_MAX_LISTED_NAMES = 5


@dataclass(frozen=True)
class StructureText:
    """A structure that is in memory, in place of a file."""

    name: str
    text: str

    def __str__(self) -> str:
        return self.name


type StructureSource = Path | StructureText


def read_structure_text(source: StructureSource) -> str:
    """Return the text of a structure."""
    return read_text(source) if isinstance(source, Path) else source.text


class InputFiles:
    """The input files of a set of jobs. They are named by content at once, and stored only when a job needs them."""

    def __init__(self) -> None:
        self._readers: dict[Artifact, tuple[object, Callable[[], bytes]]] = {}
        self.paths = set[Path]()  # resolved, so that no output replaces them

    def add_content(self, source: object, content: bytes, reread: Callable[[], bytes] | None = None) -> Artifact:
        """Register `content`. With `reread`, a regular file's is not kept, since a batch's may not fit in memory."""
        artifact = Artifact.from_content(content)
        if is_file := isinstance(source, Path) and source.is_file():
            self.paths.add(source.resolve())
        self._readers[artifact] = source, reread if reread and is_file else lambda: content
        return artifact

    def add_structure(self, source: StructureSource, text: str) -> StructureFile:
        """Register the text of a structure."""
        content = self.add_content(source, text.encode(), lambda: read_structure_text(source).encode())
        return StructureFile(name=format_label(source.name), content=content)

    def read_content(self, artifact: Artifact) -> bytes:
        """Return registered content."""
        source, read = self._readers[artifact]
        if Artifact.from_content(content := read()) != artifact:
            raise InputError(f"{source} was changed after it had been checked")
        return content


class AlignmentSource:
    """One alignment file, parsed once."""

    def __init__(self, path: Path, inputs: InputFiles) -> None:
        self.path, self._inputs = path, inputs
        self._whole_file: Artifact | None = None
        with prefix_errors(path):
            self._text = read_text(path)
            self.file: AlignmentFile = parse_alignment_file(self._text)

    def match_sequence(self, sequence: str) -> tuple[Artifact, bool] | None:
        """Return the artifact to give a job of `sequence`, and whether it matches exactly; or None if it does not.

        For a mutant or a truncation that is the whole file, so that the job can name the differences.
        """
        if (match := find_alignment_match(self.file, sequence)) is None:
            return None
        if not match.differences:
            reread = partial(_read_exact_alignment, self.path, sequence)
            return self._inputs.add_content(self.path, match.alignment.to_a3m().encode(), reread), True
        reread = partial(_read_utf8, self.path)
        self._whole_file = self._whole_file or self._inputs.add_content(self.path, self._text.encode(), reread)
        return self._whole_file, False

    def reject_file(self, sequences: Collection[str]) -> None:
        """Raise the InputError that says why the file matches none of `sequences`."""
        with prefix_errors(self.path):
            require_alignment_match(self.file, find_closest_sequence(self.file, sequences))


def _read_utf8(path: Path) -> bytes:
    return read_text(path).encode()


def _read_exact_alignment(path: Path, sequence: str) -> bytes:
    return require_alignment_match(read_alignment_file(path), sequence).alignment.to_a3m().encode()


def select_artifacts(matches: Sequence[tuple[Artifact, bool]]) -> list[Artifact]:
    """Return the exact ones of a target's matches, or all if none is exact."""
    return list(
        dict.fromkeys([artifact for artifact, is_exact in matches if is_exact] or [item[0] for item in matches])
    )


def _list_named_alignments(directory: Path, source_paths: Collection[Path]) -> dict[str, list[Path]]:
    """Return NAME.a3m and the like, and NAME/msa.a3m as Foldline writes it, by the case-folded name."""
    paths = filter_by_suffix(list_files(directory), (*ALIGNMENT_SUFFIXES, *FASTA_SUFFIXES, ".csv"))
    named = [(strip_compression_suffix(path).stem, path) for path in paths]
    named += [(path.parent.name, path) for path in sorted(directory.glob("*/msa.a3m"))]
    paths_by_name = defaultdict(list)
    for name, path in named:
        if path.resolve() not in source_paths:
            paths_by_name[sanitize_name("_".join(name.split())).casefold()].append(path)
    return paths_by_name


def match_alignments(
    paths: Sequence[Path], targets: Sequence[Target], inputs: InputFiles, on_warning: Callable[[str], object]
) -> ArtifactsByName:
    """Give each file to the targets that it matches, and a directory's files to the targets of their names."""
    matches = defaultdict[str, list[tuple[Artifact, bool]]](list)
    target_paths = set(inputs.paths)

    def match_targets(source: AlignmentSource, candidates: Sequence[Target], is_required: bool) -> bool:
        by_sequence = {sequence: source.match_sequence(sequence) for sequence in {item.sequence for item in candidates}}
        for target in candidates:
            matches[target.name] += filter(None, [by_sequence[target.sequence]])
        if is_required and not any(by_sequence.values()):
            source.reject_file(sorted(by_sequence))
        return any(by_sequence.values())

    for path in paths:
        if not path.is_dir():
            match_targets(AlignmentSource(path, inputs), targets, is_required=True)
            continue
        paths_by_name, targets_by_name = _list_named_alignments(path, target_paths), defaultdict(list)
        for target in targets:
            name = target.name.casefold()
            # A repeated name has gained a suffix, which its file has not.
            targets_by_name[name if name in paths_by_name else re.sub(r"_\d+$", "", name)].append(target)
        is_matched = False
        for name, candidates in targets_by_name.items():
            for source in (AlignmentSource(file, inputs) for file in paths_by_name.get(name, ())):
                # A target's own FASTA file would stand in for its search.
                if source.file.row_count > 1 or not filter_by_suffix([source.path], FASTA_SUFFIXES):
                    is_required = any(target.name.casefold() == name for target in candidates)
                    is_matched |= match_targets(source, candidates, is_required)
        if not is_matched:
            raise InputError(f"{path}: no alignment there is named after a target, as {targets[0].name}.a3m would be")
    if any(path.is_dir() for path in paths) and (names := [item.name for item in targets if not matches[item.name]]):
        remainder = f" and {len(names) - _MAX_LISTED_NAMES:,} more" * (len(names) > _MAX_LISTED_NAMES)
        on_warning(f"warning: the MSA directory has no alignment for {', '.join(names[:_MAX_LISTED_NAMES])}{remainder}")
    return {target.name: select_artifacts(matches[target.name]) for target in targets}


def add_restraints(path: Path, sequence: str, inputs: InputFiles) -> Artifact:
    """Check a restraint file against `sequence`, and register it."""
    with prefix_errors(path), path.open("rb") as file:
        read_restraints(file, len(sequence))
    return inputs.add_content(path, path.read_bytes(), path.read_bytes)


def match_restraints(paths: Sequence[Path], targets: Sequence[Target], inputs: InputFiles) -> ArtifactsByName:
    """Give each restraint file, which does not hold its sequence, to the one sequence of its length."""
    by_sequence = defaultdict(list)
    for path in paths:
        with prefix_errors(path), path.open("rb") as file:
            length = read_restraint_length(file)
            names = {target.sequence: target.name for target in targets if len(target.sequence) == length}
            if len(names) > 1:
                raise InputError(f"could be for any of {', '.join(names.values())}; predict them separately")
            if not names and len(targets) > 1:
                raise InputError(f"the restraints are for {length} residues, and no target has that many")
        sequence = next(iter(names), targets[0].sequence)
        by_sequence[sequence].append(add_restraints(path, sequence, inputs))
    return {target.name: by_sequence[target.sequence] for target in targets}


def add_template(source: StructureSource, inputs: InputFiles) -> StructureFile:
    """Check that a structure can be a template, and register it."""
    with prefix_errors(source):
        parse_template_chains(text := read_structure_text(source))
    return inputs.add_structure(source, text)
