"""Annotation of signal peptides and transmembrane helices, from the sequence alone."""

from dataclasses import dataclass

from foldline.core.sequence import standardize_sequence
from foldline.disorder.hydropathy import WINDOW_LENGTH, compute_window_hydropathy, find_hydrophobic_segments
from foldline.disorder.signal_peptide import find_cleavage_site

type ResidueRange = tuple[int, int]  # the first and last residue number

_MIN_CLEAVAGE_SCORE = 3.5  # von Heijne's threshold
# The first helix of a multi-pass protein resembles a signal peptide, and few such proteins have one.
_MIN_MULTI_PASS_CLEAVAGE_SCORE, _MULTI_PASS_HELIX_COUNT = 8.0, 2
# Soluble domains often reach Kyte and Doolittle's 1.6 once, so a chain's most hydrophobic window must reach this.
_MIN_PEAK_HYDROPATHY = 1.8


@dataclass(frozen=True)
class MembraneFeatures:
    """The predicted signal peptide and transmembrane helices of one chain."""

    signal_peptide: ResidueRange | None = None
    mature_range: ResidueRange | None = None  # the residues after the signal peptide, if there is one
    transmembrane_helices: tuple[ResidueRange, ...] = ()

    def describe_features(self) -> list[str]:
        """Return a sentence for the signal peptide and one for the helices, where the chain has them."""
        sentences = []
        if self.signal_peptide and self.mature_range:
            sentences.append(
                f"Residues {_format_range(self.signal_peptide)} look like a signal peptide, which is cleaved off; "
                f"the mature protein would be residues {_format_range(self.mature_range)}."
            )
        if helices := self.transmembrane_helices:
            noun = "transmembrane helices" if len(helices) > 1 else "a transmembrane helix"
            sentences.append(f"Residues {', '.join(map(_format_range, helices))} look like {noun}.")
        return sentences


def _format_range(residue_range: ResidueRange) -> str:
    return f"{residue_range[0]}-{residue_range[1]}"


def _find_helices(sequence: str, first_residue_number: int) -> tuple[ResidueRange, ...]:
    if compute_window_hydropathy(sequence, WINDOW_LENGTH).max(initial=0) < _MIN_PEAK_HYDROPATHY:
        return ()
    segments = find_hydrophobic_segments(sequence)
    return tuple(
        (first_residue_number + segment.start, first_residue_number + segment.stop - 1) for segment in segments
    )


def find_membrane_features(sequence: str, first_residue_number: int = 1) -> MembraneFeatures:
    """Annotate one chain. Only a chain whose `first_residue_number` is 1 can have a signal peptide."""
    sequence = standardize_sequence(sequence)
    length, score = find_cleavage_site(sequence)
    if first_residue_number == 1 and score >= _MIN_CLEAVAGE_SCORE:
        helices = _find_helices(sequence[length:], length + 1)
        if len(helices) < _MULTI_PASS_HELIX_COUNT or score >= _MIN_MULTI_PASS_CLEAVAGE_SCORE:
            return MembraneFeatures((1, length), (length + 1, len(sequence)), helices)
    return MembraneFeatures(transmembrane_helices=_find_helices(sequence, first_residue_number))
