import io

import numpy as np
import pytest

from foldline.errors import InputError
from foldline.formats.fasta import read_targets
from foldline.formats.restraints import read_restraints
from tests.helpers import build_geometry


def read_saved_arrays(arrays, length=76):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return read_restraints(file, length)


def change_layout(arrays, is_no_contact_last, swapped):
    arrays = {name: np.roll(array, -is_no_contact_last, -1) for name, array in arrays.items()}
    return {name: array.transpose(1, 0, 2) if swapped else array for name, array in arrays.items()}


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("is_no_contact_last", [False, True])
@pytest.mark.parametrize("angle_bins", [24, 36])
@pytest.mark.parametrize("residues", [slice(0, 76), slice(0, 16), slice(20, 36)], ids=["whole", "strands", "helix"])
def test_every_layout_gives_same_geometry(ubiquitin, residues, angle_bins, is_no_contact_last, swapped):
    expected = build_geometry(ubiquitin.backbone[residues], angle_bins)
    file = read_saved_arrays(change_layout(expected.get_arrays(), is_no_contact_last, swapped), len(expected))
    for name, array in expected.get_arrays().items():
        np.testing.assert_array_equal(file.geometry.get_arrays()[name], array)
    assert ("swapped" in file.layout) == swapped


@pytest.mark.parametrize(("name", "layout"), [("T1078", "RoseTTAFold"), ("T1008", "trRosetta"), ("1guuA", "trRosetta")])
def test_layout_of_real_files_is_detected(shared, name, layout):
    directory = shared / "data/casp/restraints" / name
    length = len(read_targets(directory / "sequence.fasta")[0].sequence)
    arrays = dict(np.load(directory / "prediction.npz"))
    file = read_saved_arrays(arrays, length)
    assert file.layout == layout
    assert file.geometry.dist[..., 0].diagonal(1).max() < 0.1
    swapped = read_saved_arrays(change_layout(arrays, False, True), length)
    np.testing.assert_array_equal(swapped.geometry.theta, file.geometry.theta)


@pytest.mark.parametrize(
    ("corrupt_arrays", "message"),
    [
        (lambda a: {name: array[:70, :70] for name, array in a.items()}, "for 70 residues, and the sequence has 76"),
        (lambda a: {"dist": a["dist"]}, "omega, theta, phi not found"),
        (lambda a: a | {"dist": a["dist"].transpose(2, 0, 1)}, "has the shape"),
        (lambda a: a | {"phi": a["omega"]}, "bins; expected"),
        (lambda a: a | {"dist": np.log(a["dist"] + 1e-9)}, "not probabilities"),
        (lambda a: a | {"phi": a["phi"] * np.nan}, "not probabilities"),
        (lambda a: a | {"phi": a["phi"] / 2}, "do not sum to 1"),
        (lambda a: a | {"dist": np.roll(a["dist"], -1, -1)}, "disagree on which bin"),
        (lambda a: a | {"dist": a["dist"][..., [0, *range(36, 0, -1)]]}, "consecutive residues"),
        (lambda a: a | {"theta": (a["theta"] + a["theta"].transpose(1, 0, 2)) / 2}, "order of i and j is ambiguous"),
        (lambda a: a | {"dist": a["dist"].astype(object)}, "object values"),
    ],
)
def test_read_restraints_rejects_invalid_arrays(ubiquitin, corrupt_arrays, message):
    with pytest.raises(InputError, match=message):
        read_saved_arrays(corrupt_arrays(ubiquitin.geometry.get_arrays()))


@pytest.mark.parametrize("content", [b"", b">a\nMDELA\n"])
def test_read_restraints_rejects_other_formats(content):
    with pytest.raises(InputError, match="not a readable npz"):
        read_restraints(io.BytesIO(content), 76)
