import re

import numpy as np
import pytest

from foldline.core.target import Target
from foldline.disorder.calls import Calls
from foldline.errors import InputError
from foldline.formats.disorder import FORMATS
from foldline.report.disorder_page import MAX_PAGE_PROTEINS, render_disorder_page
from tests.foldline.disorder.test_membrane import PRE_LYSOZYME


def render_records(*records, method="learned", threshold=0.5):
    calls = [(Target(name, sequence), Calls(scores, scores >= threshold, scores)) for name, sequence, scores in records]
    return render_disorder_page(FORMATS["tsv"].format_records(calls).decode(), method, threshold).decode()


def test_page_shows_regions_and_features_of_each_protein():
    page = render_records(
        ("same", PRE_LYSOZYME, np.repeat([0.9, 0.1, 0.8], [20, 126, 1])), ("same", "G", np.array([0.2]))
    )
    assert page.count("<polyline") == 2
    assert "Disordered: 1–20, 147." in page  # noqa: RUF001
    assert "residues 19-147" in page
    assert "No residue is called disordered." in page


def test_page_escapes_names():
    assert "<img" not in render_records(("<img/src=x>", "GS", np.array([0.2, 0.7])))


def test_plot_of_long_protein_is_bounded_and_within_view_box():
    page = render_records(("long", "G" * 40_000, np.linspace(-3, 9, 40_000)), method="energy", threshold=0.4)
    points = np.array([point.split(",") for point in re.search('<polyline points="(.*?)"', page)[1].split()], float)
    assert len(points) < 1_100
    assert (points >= 0).all()
    assert (points <= [40_000, 100]).all()


def test_page_rejects_too_many_proteins():
    with pytest.raises(InputError, match="at most 2,000"):
        render_records(*[("name", "G", np.array([0.2]))] * (MAX_PAGE_PROTEINS + 1))
