"""Corrupt files, compression bombs and files that exceed a limit. `tests/fuzz` searches for more."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import InputError
from foldline.formats.alignments import parse_alignment
from foldline.formats.fasta import parse_targets, read_database
from foldline.formats.npz import read_arrays, write_arrays
from foldline.formats.restraints import read_restraints
from foldline.formats.templates import read_templates
from foldline.formats.text import MAX_TEXT_SIZE, decode_text, iter_lines, read_text
from foldline.pipeline.codecs import decode_model
from tests.fuzz.readers import READERS, SEQUENCE

MODEL, TEMPLATES = map(read_arrays, READERS["artifact"][1])


@contextmanager
def assert_rejected_in_bounded_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


def create_truncated_npz(**shapes):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, shape in shapes.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
                member.write(bytes(2**20))
    return file


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_bomb_is_rejected_before_reading(tmp_path, module):
    (path := tmp_path / "bomb").write_bytes(module.compress(b"A" * 2**20) * 1024)
    for read in (read_text, lambda file: decode_text(file.read_bytes()), lambda file: next(read_database(file))):
        with assert_rejected_in_bounded_memory("limit of 200 times its size"):
            read(path)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MAX_TEXT_SIZE + 1)
    with assert_rejected_in_bounded_memory("limit of 256 MB"):
        read_text(tmp_path / "large")


def test_arrays_are_rejected_by_headers_and_first_rows():
    bins = {"dist": 37, "omega": 37, "theta": 37, "phi": 19}
    file = create_truncated_npz(**{name: (2000, 2000, count) for name, count in bins.items()})
    with assert_rejected_in_bounded_memory("dist do not sum to 1"):
        read_restraints(file, 2000)
    with assert_rejected_in_bounded_memory("limit of 64 MB"):
        decode_model(file.getvalue(), SEQUENCE)


@pytest.mark.parametrize(
    ("read", "unit", "count", "message"),
    [
        (lambda text: parse_targets(text, "a"), ">\n", 100_001, "100,000 sequences"),
        (parse_alignment, ">\n", 1_000_001, "1,000,000 rows"),
        (lambda text: decode_text(text.encode()), "\n", 5_000_001, "5,000,000 lines"),
    ],
)
def test_count_limits_are_enforced(read, unit, count, message):
    with pytest.raises(InputError, match=f"the limit of {message}"):
        read(unit * count)


def test_iter_lines_is_independent_of_block_boundaries():
    lines = [f"{number} " * (number % 20) for number in range(40_000)]
    assert list(iter_lines("\r\n".join(lines))) == lines


@pytest.mark.parametrize("reader", READERS)
@given(
    relative_offset=st.floats(0, 1),
    removed_count=st.integers(0, 9),
    inserted_bytes=st.binary(max_size=3),
    data=st.data(),
)
def test_corruption_gives_result_or_short_message(reader, relative_offset, removed_count, inserted_bytes, data):
    read, samples = READERS[reader]
    read(sample := data.draw(st.sampled_from(samples)))
    start, message = int(relative_offset * len(sample)), ""
    try:
        read(sample[:start] + inserted_bytes + sample[start + removed_count :])
    except InputError as error:
        message = str(error)
    assert len(message) < 500


@pytest.mark.parametrize(
    "change",
    [{"name": np.frombuffer(b"\xff" * 4, "U1")}, {"pvalue": np.array(["0"])}, {"confidence": np.zeros((2, 6), "u1")}],
    ids=["no character", "type", "count"],
)
def test_read_templates_rejects_corrupt_arrays(change):
    with pytest.raises(InputError, match=r"is not text|does not hold this sequence's templates"):
        read_templates(write_arrays(**TEMPLATES | change), len(SEQUENCE))


@pytest.mark.parametrize(
    "change",
    [{"format": [1, 1]}, {"residue": MODEL["residue"] - 1}, {"sequence": b"\xff"}, {"coordinates": np.zeros((1, 3))}],
    ids=lambda change: next(iter(change)),
)
def test_decode_model_rejects_corrupt_arrays(change):
    with pytest.raises(InputError, match="not a model of this sequence"):
        decode_model(write_arrays(**MODEL | change), SEQUENCE)
