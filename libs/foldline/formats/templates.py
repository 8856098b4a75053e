"""Aligned templates as one npz file."""

import numpy as np

from foldline.core.template import Template
from foldline.errors import InputError
from foldline.formats.npz import read_arrays, write_arrays

TEMPLATE_FORMAT = 1
_FIELDS = ("name", "pvalue", "sequence", "backbone", "similarity", "confidence")


def write_templates(templates: list[Template]) -> bytes:
    """Serialize `templates` as an npz file."""
    columns = {field: np.array([getattr(template, field) for template in templates]) for field in _FIELDS}
    return write_arrays(format=TEMPLATE_FORMAT, **columns)


def _has_expected_dtypes(arrays: dict[str, np.ndarray]) -> bool:
    return not arrays["name"].size or "".join(arrays[field].dtype.kind for field in _FIELDS) == "UfUfuu"


def read_templates(content: bytes, length: int) -> list[Template]:
    """Deserialize templates that are aligned to a target of `length` residues."""
    arrays = read_arrays(content)
    shapes = [arrays[field].shape if field in arrays else () for field in _FIELDS]
    count = (*shapes[0], 0)[0]
    expected = [(count,)] * 3 + [(count, length, 4, 3), (count, length), (count, length)] if count else [(0,)] * 6
    if (
        not np.array_equal(arrays.get("format", ()), TEMPLATE_FORMAT)
        or shapes != expected
        or not _has_expected_dtypes(arrays)
    ):
        raise InputError(f"the artifact does not hold this sequence's templates in format {TEMPLATE_FORMAT}")
    return [
        Template(**{field: value if value.ndim else value.item() for field, value in zip(_FIELDS, row, strict=True)})
        for row in zip(*(arrays[field] for field in _FIELDS), strict=True)
    ]
