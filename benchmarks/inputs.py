"""What each input adds on the short set, by leaving it out; and the merge over a target's several MSAs."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import fold_best_backbone
from benchmarks.targets import list_casp_targets, read_msa
from foldline.core.msa import Msa
from foldline.geometry.evidence import Evidence
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import LAYER_COUNT


def shuffle_columns(msa: Msa) -> Msa:
    """Permute each column independently, which keeps the profile and removes the covariation."""
    order = np.random.default_rng(0).permuted(np.indices(msa.residues[1:].shape)[0] + 1, axis=0)
    order = np.vstack([np.zeros_like(msa.residues[:1]), order])
    return Msa(*(np.take_along_axis(array, order, 0) for array in (msa.residues, msa.insertions)))


def main(shared: Path) -> None:
    predictor, precisions, scores = GeometryPredictor(locate_esm()), defaultdict(list), defaultdict(list)
    # Conditions share their views, which take most of the time.
    model, projection = predictor.language_model, predictor.network.projection
    cached = lru_cache(16)(lambda text, run=model.compute_features: run(text, [LAYER_COUNT], projection))
    model.compute_features = lambda text, *_: cached(text)

    for target in list_casp_targets(shared):
        sequence, msa = target.sequence, read_msa(target.msa)
        whole = Evidence(sequence, predictor.average_views(sequence, msa, predictor.compute_features(sequence)))
        plain = replace(whole, language=predictor.compute_features(sequence))
        conditions = {
            "everything": (whole, [msa]),
            "without further views": (plain, [msa]),
            "without further views or covariation": (plain, [shuffle_columns(msa)]),
            "without further views or the MSA": (plain, []),
            "without the language model": (replace(whole, language=None), [msa]),
        }
        if others := sorted(target.directory.glob("alt_msa_*")):
            conditions["several MSAs: merged"] = (whole, [msa, *map(read_msa, others)])
        geometries = {name: predictor.predict_from_evidence(*inputs).geometry for name, inputs in conditions.items()}
        if others:
            geometries["several MSAs: the deepest"] = geometries["everything"]
        for name, geometry in geometries.items():
            precisions[name] += target.compute_precisions(geometry.dist)
            if name.startswith("several"):
                scores[name] += target.compute_gdt_ts(fold_best_backbone(sequence, geometry))

    for name, values in precisions.items():
        gdt = f", GDT-TS of the best-energy backbone {np.mean(scores[name]):.1f}" if scores[name] else ""
        print(f"{name}: {len(values)} domains, precision {np.mean(values):.3f}{gdt}")


if __name__ == "__main__":
    typer.run(main)
