import numpy as np
import pytest

from foldline.errors import InputError
from foldline.folding.ab_initio import ASSEMBLY_STAGES, FragmentAssembler
from foldline.folding.fragments import FRAGMENTS_PER_POSITION, pick_fragments
from foldline.structure.backbone import CA, compute_distances, compute_torsions
from foldline.structure.compare import compare_coordinates
from tests.helpers import UBIQUITIN


@pytest.fixture(scope="module")
def predicted_torsions(predictor):
    return predictor.predict_geometry(UBIQUITIN).geometry.torsions


def test_fragments_follow_predicted_torsions(predicted_torsions, ubiquitin):
    def compute_torsion_error(fragments):
        native_torsions = np.lib.stride_tricks.sliding_window_view(
            compute_torsions(ubiquitin.backbone), 9, 0
        ).transpose(0, 2, 1)
        return np.nanmean(1 - np.cos(fragments[9] - native_torsions[:, None])[..., :2])

    fragments = pick_fragments(UBIQUITIN, predicted_torsions)
    assert {size: values.shape for size, values in fragments.items()} == {
        9: (68, FRAGMENTS_PER_POSITION, 9, 3),
        3: (74, FRAGMENTS_PER_POSITION, 3, 3),
    }
    assert compute_torsion_error(fragments) < 0.6 * compute_torsion_error(pick_fragments(UBIQUITIN))
    assert np.median(np.degrees(fragments[3][18, :, 0, 0])) == pytest.approx(-62, abs=10)  # proline's phi


def test_models_are_compact_diverse_and_reproducible(predicted_torsions, ubiquitin):
    assembler = FragmentAssembler(UBIQUITIN, predicted_torsions)
    models = [assembler.fold_backbone(0, model_index).coordinates[:, CA] for model_index in range(8)]
    np.testing.assert_array_equal(models[3], assembler.fold_backbone(0, 3).coordinates[:, CA])
    assert len({model.tobytes() for model in models}) == 8
    assert np.median([np.sqrt(model.var(0).sum()) for model in models]) < 14  # the native's radius is 11.5 Å
    assert all((compute_distances(model) + 9 * np.eye(76)).min() > 2.5 for model in models)

    def compute_best_gdt_ts(traces):
        return max(compare_coordinates(trace, ubiquitin.backbone[:, CA]).gdt_ts for trace in traces)

    assert compute_best_gdt_ts(models) > max(
        40,
        compute_best_gdt_ts(
            assembler.fold_backbone(0, model_index, ASSEMBLY_STAGES[:1]).coordinates[:, CA] for model_index in range(8)
        ),
    )


def test_chain_shorter_than_long_fragments_gets_short_ones():
    fragments = pick_fragments(UBIQUITIN[:8])
    assert (fragments[9].shape, fragments[3].shape) == (
        (0, FRAGMENTS_PER_POSITION, 9, 3),
        (6, FRAGMENTS_PER_POSITION, 3, 3),
    )


def test_long_chain_error_recommends_learned_method():
    with pytest.raises(InputError, match=r"limit of 200 .* learned"):
        FragmentAssembler("A" * 201)
