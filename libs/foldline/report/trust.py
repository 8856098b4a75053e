"""The report's sentences on how far to trust a result. `result` is the content of result.json."""

from statistics import fmean
from typing import Any

from foldline.formats.confidence import CONFIDENT, LOW, VERY_HIGH, VERY_LOW, get_confidence_band

_VERDICTS = {
    VERY_HIGH: "The fold is very likely right, and so is most of the backbone's detail.",
    CONFIDENT: "The fold is probably right, though loops and side chains may be off.",
    LOW: "Treat the fold as a hypothesis: parts may be right, but check it against other evidence.",
    VERY_LOW: "Do not rely on this model: the fold may well be wrong.",
}
_MIN_REPORTED_DISORDER_FRACTION = 0.2
_MIN_REPORTED_PLDDT_CHANGE = 1.0


def compute_confident_fraction(model: dict[str, Any]) -> float:
    """Return the fraction of a model's residues whose pLDDT is at least 70."""
    return fmean(value >= CONFIDENT.low for value in model["plddt"])


def describe_verdict(result: dict[str, Any]) -> str:
    """Return the headline. A violation overrides a high score, which a knot or a mirror image can have."""
    best = result["models"][0]
    band = get_confidence_band(best["mean_plddt"])
    if best["faults"] and band is not VERY_LOW:
        return f"Be wary of this model, whatever its score: {'; '.join(best['faults'])}."
    return _VERDICTS[band]


def _describe_disorder(result: dict[str, Any]) -> str:
    best, regions = result["models"][0], result.get("disorder", {}).get("regions", ())
    disordered_numbers = {number for first, last in regions for number in range(first, last + 1)}
    if len(disordered_numbers) < _MIN_REPORTED_DISORDER_FRACTION * len(best["plddt"]):
        return ""
    residues = enumerate(best["plddt"], result["target"].get("first_residue_number", 1))
    ordered_plddt = [plddt for number, plddt in residues if number not in disordered_numbers]
    sentence = "Much of the chain is predicted to be disordered. Such regions have no single shape"
    if not ordered_plddt or abs(change := best["mean_plddt"] - fmean(ordered_plddt)) < _MIN_REPORTED_PLDDT_CHANGE:
        return f"{sentence}."
    effect = "raise" if change > 0 else "lower"
    return f"{sentence}, and here they {effect} the mean: the other residues average {fmean(ordered_plddt):.2f}."


def list_caveats(result: dict[str, Any]) -> list[str]:
    """Return the sentences that qualify model 1's score."""
    caveats = [_describe_disorder(result)]
    if result["msa_depths"] == [1] and not result["templates"]:
        caveats.append("No homologue or template was used, so the prediction rests on this sequence alone.")
    if result["models"][0]["origin"]["prediction"] == "given":
        caveats.append("The model was folded from your restraints, and its score is only as reliable as they are.")
    return list(filter(None, caveats))


def explain_ranking(result: dict[str, Any]) -> str:
    """Return why model 1 precedes a model of higher mean pLDDT, or "" if there is none."""
    first, *others = result["models"]
    higher_models = [model for model in others if model["mean_plddt"] > first["mean_plddt"]]
    if not higher_models:
        return ""
    valid_models = [model for model in higher_models if first["faults"] or not model["faults"]]
    rival = max(valid_models or higher_models, key=lambda model: model["mean_plddt"])
    if not valid_models:
        reason = f"it has a structure violation: {rival['faults'][0]}"
    elif result["settings"].get("task") == "fold":
        reason = "the models are ranked by how well their backbones satisfy the restraints (folding energy)"
    else:
        reason = "the models are ranked before their last relax or refinement, by folding energy and pLDDT equally"
    return f"Model {rival['rank']}'s pLDDT is {rival['mean_plddt'] - first['mean_plddt']:.2f} higher, but {reason}."
