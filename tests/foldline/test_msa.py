import subprocess

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.alignment import Alignment
from foldline.core.msa import GAP, Msa
from foldline.core.sequence import encode_sequence
from foldline.formats.a3m import parse_a3m
from foldline.formats.text import read_text
from foldline.search.iterative_search import filter_alignment

ROWS = st.lists(st.text("AR-", min_size=10, max_size=10), max_size=12)


def build_msa(rows):
    return Msa.from_alignment(Alignment(["row"] * (len(rows) + 1), ["ARARARARAR", *rows]))


def test_msa_separates_columns_and_insertions():
    msa = Msa.from_alignment(parse_a3m(">q\nMDELA\n>h\naM-ggEXAkk\n>i\nMDELA\n"))
    assert msa.residues[1].tolist() == [*encode_sequence("M"), GAP, *encode_sequence("E"), GAP, *encode_sequence("A")]
    assert msa.insertions.astype(int).tolist() == [[0] * 5, [1, 0, 1, 0, 0], [0] * 5]


@given(ROWS)
def test_weights_match_their_definition(rows):
    msa = build_msa(rows)
    identity = (msa.residues[:, None] == msa.residues).mean(-1)
    np.testing.assert_allclose(msa.compute_weights(), 1 / (identity > 0.8).sum(1), rtol=1e-6)


@given(ROWS, st.floats(0.3, 0.95))
def test_filter_keeps_query_and_is_idempotent(rows, identity):
    selected = build_msa(rows).select_distinct_rows(identity, 100)
    assert selected[0] == 0
    assert len(build_msa(rows).select_rows(selected).select_distinct_rows(identity, 100)) == len(selected)


def test_filter_agrees_with_hhfilter(shared, search_programs, tmp_path):
    alignment = parse_a3m(read_text(shared / "data/alignments/enzymes/132L_A/msa.a3m.xz"))
    (tmp_path / "in.a3m").write_text(alignment.to_a3m())
    subprocess.run("hhfilter -i in.a3m -o out.a3m -id 70 -cov 75".split(), cwd=tmp_path, check=True)  # noqa: SIM905
    expected_row_count = (tmp_path / "out.a3m").read_text().count(">")
    assert expected_row_count < 0.6 * len(alignment.rows)
    assert (
        abs(len(filter_alignment(alignment, 0.7, 0.75).rows) / expected_row_count - 1) < 0.15
    )  # hhfilter sorts rows by length, and Foldline by score
