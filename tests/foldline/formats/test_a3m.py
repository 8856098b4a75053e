import pytest

from foldline.errors import InputError
from foldline.formats.a3m import parse_a3m

WRAPPED = ">q\nMDELA\nKRVEE\n>h\nMDDLAgg\nKRIEE\n"


@pytest.mark.parametrize("before", ["", "#A3M#\n", "#10\t1\n", ">ss_pred\nCHHHHHHHHC\n>ss_conf\n9888888889\n"])
@pytest.mark.parametrize("after", ["", "\0"])
def test_parse_a3m_ignores_comments_annotations_wrapping_and_nul(before, after):
    assert parse_a3m(before + WRAPPED + after).to_a3m() == ">q\nMDELAKRVEE\n>h\nMDDLAggKRIEE\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">q\nMDELAKRVEE\n>short\nMDELAKRVE\n", "row short has 9 columns, and the query 10"),
        (">q\nMDELAKRVEE\n>h\nMDEL?KRVEE\n", r"row h has '\?' at position 5"),
        (">q\nMDE-AKRVEE\n", "must be the target"),
        ("# STOCKHOLM 1.0\nq MDELAKRVEE\n//\n", "not an A3M"),
        ("#A3M#\n", "no rows"),
    ],
)
def test_parse_a3m_rejects_invalid_input(text, message):
    with pytest.raises(InputError, match=message):
        parse_a3m(text)


@pytest.mark.parametrize(("sequence", "position"), [("MDELAKRVEEL", 11), ("MDELGKRVEE", 5)])
def test_check_query_names_first_mismatch(sequence, position):
    with pytest.raises(InputError, match=f"position {position} "):
        parse_a3m(WRAPPED).check_query(sequence)
