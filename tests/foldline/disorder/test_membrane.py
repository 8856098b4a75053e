from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.disorder.membrane import MembraneFeatures, find_membrane_features
from foldline.disorder.signal_peptide import find_cleavage_site
from tests.helpers import TAIL, UBIQUITIN

PRE_LYSOZYME = (
    "MRSLLILVLCFLPLAALGKVFGRCELAAAMKRHGLDNYRGYSLGNWVCAAKFESNFNTQATNRNTDGSTDYGILQINSRWWCNDGRTPGSRNLCNIPCSALLSSDITASVNCAKK"
    "IVSDGNGMNAWVAWRNRCKGTDVQAWIRGCRL"
)
GLYCOPHORIN_A = (
    "MYGKIIFVLLLSEIVSISASSTTGVAMHTSTSSSVTKSYISSQTNDTHKRDTYAATPRAHEVSEISVRTVYPPEEETGERVQLAHHFSEPEITLIIFGVMAGVIGTILLISYGI"
    "RRLIKKSPSDVKPLPSPDTDVPLSSVEIENPETSDQ"
)


def test_cleavage_score_matches_emboss_sigcleave_example():
    length, score = find_cleavage_site("MAPGCCTTRPRPIALLAHIWRHCKPLCLLLVLLLLCETVQANPDAKRLYDDLLSNYNRLI")
    assert (length, score) == (41, pytest.approx(13.739, abs=1e-3))


def test_pre_lysozyme_has_signal_peptide_and_mature_range():
    features = find_membrane_features(PRE_LYSOZYME)
    assert features == MembraneFeatures((1, 18), (19, 147))
    assert "19-147" in features.describe_features()[0]


@pytest.mark.parametrize("sequence", [PRE_LYSOZYME[18:], UBIQUITIN, UBIQUITIN + TAIL, "M", "X" * 60])
def test_soluble_sequence_has_no_features(sequence):
    assert find_membrane_features(sequence) == MembraneFeatures()


def test_helix_is_numbered_from_first_residue_number():
    features = find_membrane_features(GLYCOPHORIN_A)
    ((first, last),) = features.transmembrane_helices
    assert 92 <= first < last <= 114
    assert features.signal_peptide[1] == pytest.approx(19, abs=1)  # UniProt P02724
    assert find_membrane_features(GLYCOPHORIN_A[59:], 60) == MembraneFeatures(None, None, ((first, last),))


@given(st.text("MLLIVAAGSKDXU", max_size=200))
def test_features_are_disjoint_and_within_sequence(suffix):
    features = find_membrane_features(sequence := "M" + suffix)
    ranges = [(0, 0), *filter(None, [features.signal_peptide]), *features.transmembrane_helices, (len(sequence) + 1,)]
    assert all(previous[1] < following[0] for previous, following in pairwise(ranges))
