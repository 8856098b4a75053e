"""Matching an alignment file to a target: exactly, or adapted from the wild type to a mutant or a truncation."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from foldline.core.alignment import Alignment, describe_query_mismatch
from foldline.core.pairwise_alignment import align_sequences
from foldline.core.sequence import check_length, check_sequence, replace_nonstandard_residues, standardize_sequence
from foldline.errors import InputError
from foldline.formats.a3m import create_column_splitter, remove_gaps
from foldline.formats.alignments import AlignmentBlock, AlignmentFile
from foldline.formats.placement import infer_sequence, map_to_sequence
from foldline.formats.traces import Trace

MIN_IDENTITY = 0.9  # identical residues, as a fraction of the target's length

type _Pairs = list[tuple[int, int]]  # zero-based indices in the target and in the query

_GAP_EXTENSION_COST = 0.05  # low, since a construct may lack a whole domain
_WORD_LENGTH = 4
_MAX_LISTED_DIFFERENCES = 30
_MAX_CANDIDATE_ROW_COUNT = 5000


@dataclass(frozen=True, kw_only=True)
class SequenceDifference:
    """One difference of a target from the query of its alignment."""

    kind: Literal["substitution", "deletion", "insertion"]
    query_position: int  # of the first changed residue, from 1; for an insertion, of the residue before it
    query_residues: str
    target_residues: str

    def __str__(self) -> str:
        """Format the difference in the query's numbering, as "P17A", "del1-18" or "ins147HHH"."""
        if self.kind == "substitution":
            return f"{self.query_residues}{self.query_position}{self.target_residues}"
        if self.kind == "insertion":
            return f"ins{self.query_position}{self.target_residues}"
        last_position = self.query_position + len(self.query_residues) - 1
        return f"del{self.query_position}" + f"-{last_position}" * (last_position > self.query_position)


@dataclass(frozen=True)
class AlignmentMatch:
    """An alignment whose query is the target, and how the target differs from the file's query."""

    alignment: Alignment
    differences: tuple[SequenceDifference, ...] = ()
    identity: float = 1.0  # over the target's length

    @property
    def note(self) -> str:
        """A sentence that lists the differences; empty for an exact match."""
        if not self.differences:
            return ""
        listed = ", ".join(map(str, self.differences[:_MAX_LISTED_DIFFERENCES]))
        if (extra_count := len(self.differences) - _MAX_LISTED_DIFFERENCES) > 0:
            listed += f" and {extra_count} more"
        return f"The MSA was adapted to the target, which differs from its query by {listed} (the query's numbering)."


def _get_words(sequence: str) -> set[str]:
    return {sequence[start : start + _WORD_LENGTH] for start in range(len(sequence) - _WORD_LENGTH + 1)}


def _iter_candidates(file: AlignmentFile, sequence: str) -> Iterator[tuple[AlignmentBlock, int]]:
    """Yield the blocks and row indices that may be the wild type of `sequence`."""
    words = _get_words(sequence)
    # Each differing residue, or deletion, changes at most _WORD_LENGTH words. This avoids aligning unrelated queries.
    min_shared_count = len(words) - 2 * _WORD_LENGTH * (1 - MIN_IDENTITY) * len(sequence)
    for block in file.blocks:
        indices = [block.query_index]
        # Alignment programs may reorder their input, so the first row of a padded file need not be the wild type.
        if block.is_padded and "-" in block.rows[0] and len(block.rows) <= _MAX_CANDIDATE_ROW_COUNT:
            closest = max(block.query_candidates, key=lambda candidate: len(words & _get_words(candidate)))
            indices.append(block.query_candidates[closest])
        for index in dict.fromkeys(indices):
            if (
                len(words & _get_words(replace_nonstandard_residues(remove_gaps(block.rows[index]))))
                >= min_shared_count
            ):
                yield block, index


def _align_to_query(sequence: str, query: str) -> tuple[float, _Pairs]:
    """Return the identity over the length of `sequence`, and the aligned residues."""
    sequence, query = replace_nonstandard_residues(sequence), replace_nonstandard_residues(query)
    if (offset := query.find(sequence)) >= 0:
        return 1.0, [(index, index + offset) for index in range(len(sequence))]
    candidates = [[(i, j) for i, j in align_sequences(sequence, query, _GAP_EXTENSION_COST).pairs.tolist()]]
    if len(sequence) == len(query):
        candidates.insert(0, [(index, index) for index in range(len(query))])
    scored = [(sum(sequence[i] == query[j] for i, j in pairs) / len(sequence), pairs) for pairs in candidates]
    return max(scored, key=lambda candidate: candidate[0])


def _list_differences(sequence: str, query: str, pairs: _Pairs) -> Iterator[SequenceDifference]:
    for (previous_i, previous_j), (i, j) in pairwise([(-1, -1), *pairs, (len(sequence), len(query))]):
        if deleted := query[previous_j + 1 : j]:
            yield SequenceDifference(
                kind="deletion", query_position=previous_j + 2, query_residues=deleted, target_residues=""
            )
        if inserted := sequence[previous_i + 1 : i]:
            yield SequenceDifference(kind="insertion", query_position=j, query_residues="", target_residues=inserted)
        if replace_nonstandard_residues(sequence[i : i + 1]) != replace_nonstandard_residues(query[j : j + 1]):
            yield SequenceDifference(
                kind="substitution", query_position=j + 1, query_residues=query[j], target_residues=sequence[i]
            )


def _adapt_alignment(alignment: Alignment, sequence: str, pairs: _Pairs) -> Alignment:
    """Map the rows to the columns of `sequence`, which becomes the query. Rows left without residues are dropped."""
    # Segments alternate between unpaired and paired query columns. Each paired one follows the target's insertion.
    widths, gap_lengths = list[int](), list[int]()
    for (previous_i, previous_j), (i, j) in pairwise([(-1, -1), *pairs]):
        if not widths or (i, j) != (previous_i + 1, previous_j + 1):
            widths += [j - previous_j - 1, 0]
            gap_lengths.append(i - previous_i - 1)
        widths[-1] += 1
    split_row = create_column_splitter([*widths, len(alignment.query) - pairs[-1][1] - 1])
    final_gap = "-" * (len(sequence) - pairs[-1][0] - 1)
    names, rows = ["query"], [sequence]
    for name, row in zip(alignment.names, alignment.rows, strict=True):
        parts, adapted_parts = split_row(row), []
        for index, gap_length in enumerate(gap_lengths):
            insertion = "".join(parts[4 * index : 4 * index + 3]).replace("-", "").lower() if index else ""
            adapted_parts += [insertion, "-" * gap_length, parts[4 * index + 3]]
        adapted_row = "".join(adapted_parts) + final_gap
        if adapted_row != sequence and adapted_row != adapted_row.lower():
            names.append(name)
            rows.append(adapted_row)
    return Alignment(names, rows)


def find_alignment_match(file: AlignmentFile, sequence: str) -> AlignmentMatch | None:
    """Return the alignment of `sequence` in `file`: exact, or adapted from a query at least MIN_IDENTITY identical."""
    if alignment := file.find_exact_alignment(sequence):
        return AlignmentMatch(alignment)
    candidates = [
        (*_align_to_query(sequence, remove_gaps(block.rows[index])), block, index)
        for block, index in _iter_candidates(file, replace_nonstandard_residues(sequence))
    ]
    if not (candidates := [candidate for candidate in candidates if candidate[0] >= MIN_IDENTITY]):
        return None
    identity, pairs, block, index = max(candidates, key=lambda candidate: candidate[0])
    alignment = block.to_alignment(index)
    differences = tuple(_list_differences(sequence, alignment.query, pairs))
    return AlignmentMatch(_adapt_alignment(alignment, sequence, pairs), differences, identity)


def require_alignment_match(file: AlignmentFile, sequence: str) -> AlignmentMatch:
    """Return `find_alignment_match(file, sequence)`, or raise an InputError that names the first difference."""
    if match := find_alignment_match(file, sequence):
        return match
    words = _get_words(sequence)
    query = max(file.queries, key=lambda query: len(words & _get_words(query)))
    scope = f" (the closest of the file's {len(file.blocks)} queries)" * (len(file.blocks) > 1)
    raise InputError(
        f"{describe_query_mismatch(replace_nonstandard_residues(query), replace_nonstandard_residues(sequence))}; "
        f"{_align_to_query(sequence, query)[0]:.1%} of "
        f"the target is identical to the query{scope}, and a mutant or truncation needs {MIN_IDENTITY:.0%}"
    )


def find_closest_sequence(file: AlignmentFile, sequences: Collection[str]) -> str:
    """Return the one of `sequences` that is most similar to a query of `file`."""
    query_words = set().union(*map(_get_words, file.queries))
    return max(sequences, key=lambda sequence: len(_get_words(sequence) & query_words) / max(len(sequence), 1))


def select_best_matches(matches: Iterable[AlignmentMatch]) -> list[AlignmentMatch]:
    """Keep the exact ones of one target's `matches`, if there are any, and otherwise all."""
    all_matches = list(matches)
    return [match for match in all_matches if not match.differences] or all_matches


def resolve_model_sequence(model: Trace, files: Sequence[AlignmentFile] = ()) -> str:
    """Return the full sequence of `model`, with X for unknown residues.

    It is the first query of `files` that the model fits. For a mutant it is the model's own sequence, in which the
    closest query supplies the residues that the model lacks. With no file it is the model's own sequence.
    """
    check_length(len(model.labels))
    sequence = infer_sequence(model)
    for query in (query for file in files for query in file.queries):
        with suppress(InputError):
            letters = list(query)
            for index, letter in zip(map_to_sequence(model, query), standardize_sequence(model.sequence), strict=True):
                # A model has alanine where its target had X. Any other residue there is a substitution.
                letters[index] = query[index] if letter == "X" else letter
            sequence = "".join(letters)
            break
    else:
        if files:
            queries = [query for file in files for query in file.queries]
            query = max(queries, key=lambda query: len(_get_words(query) & _get_words(sequence)))
            filled = {i: query[j] for i, j in align_sequences(sequence, query).pairs.tolist() if sequence[i] == "X"}
            sequence = "".join(filled.get(index, letter) for index, letter in enumerate(sequence))
            if not any(find_alignment_match(file, sequence) for file in files):
                map_to_sequence(model, query)  # raises an error that names the first residue that does not fit
    check_sequence(sequence, unknown=True)
    return sequence
