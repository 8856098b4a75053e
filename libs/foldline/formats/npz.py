"""Reading npz files that may be corrupt, or may decompress to an excessive size."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from sys import maxunicode
from typing import IO, Any

import numpy as np

from foldline.errors import InputError

_MAX_DECOMPRESSED_SIZE = 64 * 2**20  # bytes


@contextmanager
def open_archive(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """Open an npz archive. Errors from reading it, within the block, become InputError."""
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except InputError, MemoryError:
        raise
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser raise many classes
        raise InputError(f"not a readable npz file ({str(error)[:200]})") from error


def read_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read an npy header: the shape, whether the order is Fortran's, and the dtype. The values follow it."""
    if np.lib.format.read_magic(member) == (1, 0):
        return np.lib.format.read_array_header_1_0(member)
    # Later versions state a header's length in four bytes, and NumPy reads that much before it checks.
    raise InputError("its arrays are not in version 1 of the npy format; save them with numpy.savez")


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read the array `name` without unpickling."""
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    # NumPy accepts any four bytes as a character, and fails only when the text is used.
    if array.dtype.kind == "U" and (np.frombuffer(array.tobytes(), f"{array.dtype.byteorder}u4") > maxunicode).any():
        raise ValueError(f"{name} is not text")
    return array


def read_arrays(content: bytes) -> dict[str, Any]:
    """Read all arrays of an artifact. Foldline writes these uncompressed, so decompression is limited to 64 MB."""
    with open_archive(io.BytesIO(content)) as archive:
        names, size = [name.removesuffix(".npy") for name in archive.namelist()], 0
        for name in names:
            with archive.open(f"{name}.npy") as member:
                shape, _, dtype = read_header(member)
            if (size := size + abs(math.prod(shape)) * dtype.itemsize) > max(len(content), _MAX_DECOMPRESSED_SIZE):
                raise InputError(
                    f"the arrays decompress to more than the limit of {_MAX_DECOMPRESSED_SIZE // 2**20} MB; "
                    "save them uncompressed"
                )
        return {name: read_array(archive, name) for name in names}


def write_arrays(**arrays: Any) -> bytes:
    """Serialize `arrays` as an uncompressed npz file."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()
