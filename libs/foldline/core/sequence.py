"""Protein sequences: their alphabet, validation, length limits and names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from foldline.core.target import ReplacedResidue, Target
from foldline.errors import InputError

type ResidueRange = tuple[int, int]  # the first and last residue number, inclusive, from 1

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
RESIDUE_NAMES = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL".split()  # noqa: SIM905
MIN_LENGTH, MAX_LENGTH = 8, 2000
MIN_AB_INITIO_LENGTH, MAX_AB_INITIO_LENGTH = 16, 200
MAX_DISORDER_LENGTH = 40_000

_NONSTANDARD_LETTERS = "XBZJUO"
_TO_STANDARD = str.maketrans("BZJUO", "NQLCK")
_MAX_NONSTANDARD_FRACTION = 0.1  # above this, the model would be of a different protein
_MAX_NAME_LENGTH = 60  # characters of up to 4 bytes each, within the 255 bytes of a file name
_UNSAFE_CHARACTER = re.compile(r"[^\w.+-]")
_IUPAC_BASES = frozenset("ACGTURYSWKMBDHVNX-")
_THREE_LETTER_CODE = re.compile(f"(?:{'|'.join(RESIDUE_NAMES)})+")
_CHARACTER_ERRORS = {
    "X": "is an unknown residue; replace or remove it",
    "B": "is ambiguous; replace it with D or N",
    "Z": "is ambiguous; replace it with E or Q",
    "J": "is ambiguous; replace it with I or L",
    "U": "is selenocysteine, which cannot be built; replace it with C",
    "O": "is pyrrolysine, which cannot be built; replace it with K",
    "-": "is a gap; remove the gaps, or give an alignment in a file that ends in .a3m or .afa",
    "*": "is a stop within the sequence",
    ":": "joins chains, and Foldline predicts single chains",
    ">": "starts a header, which needs a line of its own",
    "\ufffd": "cannot be decoded; save the file as plain text in UTF-8",
}


def encode_sequence(sequence: str) -> list[int]:
    """Return the index of each letter in AMINO_ACIDS, or 20 for any other character."""
    return [AMINO_ACIDS.find(letter) % 21 for letter in sequence]


BYTE_CODES = encode_sequence(bytes(range(256)).decode("latin-1"))  # a lookup table, for long texts


def check_sequence(sequence: str, unknown: bool = False) -> None:
    """Require MIN_LENGTH to MAX_LENGTH standard amino acids in upper case. `unknown` also allows X."""
    _validate_sequence(sequence, AMINO_ACIDS + "X" * unknown, MIN_LENGTH, MAX_LENGTH)


def check_disorder_sequence(sequence: str) -> None:
    """Require 1 to MAX_DISORDER residues. Nonstandard letters are allowed, since no model is built."""
    _validate_sequence(sequence, AMINO_ACIDS + _NONSTANDARD_LETTERS, 1, MAX_DISORDER_LENGTH)


def check_ab_initio_sequence(sequence: str) -> None:
    """Require a length that fragment assembly can fold. Nonstandard letters are allowed."""
    if len(sequence) > MAX_AB_INITIO_LENGTH:
        raise InputError(
            f"{len(sequence):,} residues is past the limit of {MAX_AB_INITIO_LENGTH} for ab initio folding; "
            "use the method learned"
        )
    _validate_sequence(sequence, AMINO_ACIDS + _NONSTANDARD_LETTERS, MIN_AB_INITIO_LENGTH, MAX_AB_INITIO_LENGTH)


def standardize_sequence(sequence: str) -> str:
    """Replace B, Z, J, U and O with the most similar standard amino acid. X is kept."""
    return sequence.translate(_TO_STANDARD)


def replace_nonstandard_residues(sequence: str) -> str:
    """Return the sequence that is modelled: standardized, with alanine (the minimal side chain) for X."""
    return standardize_sequence(sequence).replace("X", "A")


def parse_residue_range(text: str) -> ResidueRange:
    """Parse a range such as "19-147" into its first and last residue number."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-:\u2013]|\.\.)\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"residues: expected FIRST-LAST with 1 <= FIRST <= LAST, such as 19-147, got {text[:40]!r}")
    return int(match[1]), int(match[2])


def build_target(name: str, sequence: str, residue_range: ResidueRange | None = None) -> Target:
    """Validate an upper-case `sequence`, or its `residue_range`, and replace its nonstandard residues."""
    alphabet, first_number = AMINO_ACIDS + _NONSTANDARD_LETTERS, 1
    if residue_range:
        # An invalid character outside the range would shift the numbering.
        _validate_alphabet(sequence, alphabet)
        sequence, first_number = Target(name, sequence).select_residues(*residue_range).sequence, residue_range[0]
    _validate_sequence(sequence, alphabet, MIN_LENGTH, MAX_LENGTH)
    replaced = tuple(
        ReplacedResidue(first_number + match.start(), match[0], replace_nonstandard_residues(match[0]))
        for match in re.finditer(f"[{_NONSTANDARD_LETTERS}]", sequence)
    )
    if len(replaced) > max(_MAX_NONSTANDARD_FRACTION * len(sequence), 1):
        raise InputError(
            f"{len(replaced)} of {len(sequence)} residues are unknown or nonstandard, from {replaced[0].original!r} at "
            f"position {replaced[0].residue_number} on; the limit is {_MAX_NONSTANDARD_FRACTION:.0%}, so replace or "
            "remove them"
        )
    return Target(
        name, replace_nonstandard_residues(sequence), first_residue_number=first_number, replaced_residues=replaced
    )


def _validate_sequence(sequence: str, alphabet: str, min_length: int, max_length: int) -> None:
    _validate_alphabet(sequence[: max_length + 1], alphabet)  # the prefix identifies the error at any length
    check_length(len(sequence), min_length, max_length)


def _validate_alphabet(sequence: str, alphabet: str) -> None:
    if _is_mostly_nucleic(sequence):
        raise InputError("the sequence is DNA or RNA; translate it to protein first")
    if invalid_characters := set(sequence).difference(alphabet):
        index = min(map(sequence.index, invalid_characters))
        reason = _CHARACTER_ERRORS.get(sequence[index], "is not an amino acid")
        raise InputError(f"{sequence[index]!r} at position {index + 1} {reason}")
    if _THREE_LETTER_CODE.fullmatch(sequence) and len(set(re.findall("...", sequence))) > 3:
        raise InputError("the sequence is in the three-letter code; use one letter per residue")


def _is_mostly_nucleic(sequence: str) -> bool:
    """Detect nucleotides, allowing a few IUPAC ambiguity codes, which are all amino acid letters too."""
    if not (letters := set(sequence)) <= _IUPAC_BASES:
        return False
    base_counts = [*map(sequence.count, "ACG"), sequence.count("T") + sequence.count("U")]
    nucleotide_count = sum(base_counts) + sequence.count("N")
    is_balanced = min(base_counts) > 0.08 * sum(base_counts)
    return is_nucleic(letters) or (is_balanced and nucleotide_count >= 0.9 * len(sequence))


def check_length(length: int, min_length: int = MIN_LENGTH, max_length: int = MAX_LENGTH) -> None:
    """Require a residue count from `min_length` to `max_length`."""
    if not min_length <= length <= max_length:
        raise InputError(f"{length:,} residues is outside the limits of {min_length} to {max_length:,}")


def is_nucleic(letters: set[str]) -> bool:
    """Return whether `letters` are the four bases, ignoring N. All four are required, so Gly-Ala repeats pass."""
    return letters - {"N"} in (set("ACGT"), set("ACGU"))


def batch_by_residue_count[Item](
    items: Iterable[Item], max_residue_count: int, get_length: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Yield `items` in order, in batches of at most `max_residue_count` residues. A longer item is its own batch."""
    batch: list[Item] = []
    residue_count = 0
    for item in items:
        if batch and residue_count + get_length(item) > max_residue_count:
            yield batch
            batch, residue_count = [], 0
        batch.append(item)
        residue_count += get_length(item)
    if batch:
        yield batch


def sanitize_name(header: str) -> str:
    """Convert the first word of `header` to a directory name that is valid on every file system."""
    word = unicodedata.normalize("NFC", get_first_word(header)[: 4 * _MAX_NAME_LENGTH])[:_MAX_NAME_LENGTH]
    # Combining marks (Unicode category M) are the vowels of many scripts.
    name = _UNSAFE_CHARACTER.sub(lambda match: match[0] if unicodedata.category(match[0])[0] == "M" else "_", word)
    return name.lstrip(".-").rstrip(".") or "target"


def get_first_word(text: str) -> str:
    """Return the first whitespace-delimited word of `text`, or an empty string."""
    return (text.split(maxsplit=1) or [""])[0]
