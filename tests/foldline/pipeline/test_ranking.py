from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Violation
from foldline.core.target import Target
from foldline.pipeline.operations import FoldBackboneResponse, ModelAccuracy
from foldline.pipeline.ranking import RestraintSet, SampledModel, promote_first_valid_model, sort_by_ranking_score


def build_model(lddt, *violations):
    artifact = Artifact.from_content(b"")
    backbone = FoldBackboneResponse(model=artifact, violations=violations)
    accuracy = ModelAccuracy(lddt=lddt, estimate=artifact, violations=violations)
    return SampledModel(RestraintSet("msa", artifact), 0, backbone, accuracy=accuracy)


def test_model_with_violation_does_not_rank_first():
    knotted, poor, good = build_model(0.9, Violation("knot", "knotted")), build_model(0.4), build_model(0.7)
    assert sort_by_ranking_score([knotted, poor, good]) == [good, poor, knotted]
    assert promote_first_valid_model([knotted, poor, good]) == [poor, knotted, good]
    assert promote_first_valid_model([knotted]) == [knotted]


def test_target_indexes_residues_by_chain():
    target = Target("dimer", "MKV:GS", first_residue_number=19)
    assert [(chain.chain_id, chain.sequence) for chain in target.chains] == [("A", "MKV"), ("B", "GS")]
    assert (target.chain_index.tolist(), target.residue_index.tolist()) == ([0, 0, 0, 1, 1], [19, 20, 21, 1, 2])
