"""The geometry stage: ESM-2 and the geometry network."""

from functools import cached_property

from foldline.core.msa import Msa
from foldline.formats.restraints import write_restraints
from foldline.formats.templates import read_templates, write_templates
from foldline.geometry.predictor import GeometryPredictor
from foldline.geometry.regions import find_template_regions
from foldline.nn.esm_files import describe_esm_source, locate_esm
from foldline.nn.language_model import FINAL_STATE_GAIN
from foldline.nn.memory import check_memory
from foldline.pipeline import operations as ops
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.pipeline.stages.search import list_template_hits, make_template_names_unique
from foldline.pipeline.validation import read_alignment_match
from foldline.results.records import TemplateRegion
from foldline.search.library import load_template_library
from foldline.search.remote_homologues import RemoteHomologueSearcher, merge_templates
from foldline.weights import BACKGROUND, GEOMETRY, TEMPLATE_LIBRARY, TEMPLATE_SEARCH


class GeometryStage(PipelineStage):
    """Predicts one sequence at a time."""

    @cached_property
    def _predictor(self) -> GeometryPredictor:
        return GeometryPredictor(locate_esm(self.settings.esm))

    @cached_property
    def _searcher(self) -> RemoteHomologueSearcher:
        return RemoteHomologueSearcher(load_template_library())

    async def load_networks(self) -> None:
        """Load ESM-2 and the geometry network."""
        await self.run_in_thread(lambda: self._predictor)

    def predict_geometry(self, request: ops.PredictGeometryRequest) -> ops.PredictGeometryResponse:
        """Predict distances, orientations and torsions."""
        sequence, predictor, store = request.sequence, self._predictor, self.store
        check_memory(len(sequence), len(request.restraints))
        msas = [Msa.from_alignment(read_alignment_match(store, msa, sequence).alignment) for msa in request.msas]
        templates = read_templates(store.read_artifact(request.templates), len(sequence)) if request.templates else []
        others = [self.read_geometry(restraints, sequence) for restraints in request.restraints]
        features, weights_paths = predictor.compute_features(sequence), [GEOMETRY, BACKGROUND]
        if request.use_template_library:
            remote = self._searcher.search_templates(sequence, FINAL_STATE_GAIN * features.embedding)
            templates = make_template_names_unique(merge_templates(templates, remote, sequence))
            weights_paths += [TEMPLATE_LIBRARY, TEMPLATE_SEARCH]
        evidence, stored = (sequence, msas, templates, others, features), []
        for prediction in (
            predictor.predict_branches(*evidence) if request.apart else [predictor.predict_geometry(*evidence)]
        ):
            stored.append(store.write_artifact(write_restraints(prediction.geometry)))
            regions = [] if prediction.usage is None else find_template_regions(prediction.usage)
            del prediction  # the next one needs its memory
        return ops.PredictGeometryResponse(
            restraints=stored[-1],
            without_templates=stored[0] if stored[0] != stored[-1] else None,
            weights=hash_weights(*weights_paths) | describe_esm_source(self.settings.esm),
            templates=store.write_artifact(write_templates(templates)) if templates else None,
            template_hits=list_template_hits(templates, sequence),
            template_regions=tuple(
                TemplateRegion(
                    first=residues.start + 1,
                    last=residues.stop,
                    shares={templates[index].name: round(share, 2) for index, share in shares.items()},
                )
                for residues, shares in regions
            ),
        )
