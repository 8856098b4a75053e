"""The language model's features for training chains, one file per chain, so that any run can be resumed or shared."""

from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from foldline.core.files import write_atomically
from foldline.geometry.evidence import LanguageFeatures
from foldline.geometry.views import SequenceView
from foldline.nn.language_model import FINAL_STATE_GAIN, LanguageModel
from foldline.training.corpus import CorpusChain

# Features are stored as round(24 asinh(x)) in a byte: steps of 4% out to ±100.
_STEPS = 24
_VALUES = torch.sinh(torch.arange(-128, 128) / _STEPS)


def _encode_bytes(values: Tensor) -> Tensor:
    return values.asinh().mul_(_STEPS).add_(128.5).clamp_(0, 255).to(torch.uint8).cpu()


def _decode_bytes(codes: Tensor) -> Tensor:
    return _VALUES.index_select(0, codes.flatten().int()).view(codes.shape)


class FeatureCache:
    """The geometry network's ESM-2 features, and their projection."""

    def __init__(self, directory: Path, name: str = "features") -> None:
        self.directory, self._features = directory, directory / name
        self.projection_path = directory / "projection.safetensors"

    def __contains__(self, chain: CorpusChain) -> bool:
        return self._get_path(chain).exists()

    def _get_path(self, chain: CorpusChain) -> Path:
        return self._features / f"{chain.id}.safetensors"

    def read_projection(self) -> Tensor:
        """Return the (660, channels) projection of the attention maps."""
        return load_file(self.projection_path)["projection"]

    def write_projection(self, projection: Tensor) -> None:
        """Store the projection, before any features."""
        write_atomically(self.projection_path, save({"projection": projection}))

    def add_chains(self, language_model: LanguageModel, chains: Iterable[CorpusChain]) -> None:
        """Compute and store the features of those `chains` that lack them."""
        projection = self.read_projection()
        for chain in chains:
            if chain not in self:
                features = SequenceView(chain.sequence).compute_features(language_model, projection)
                codes = {
                    "embedding": _encode_bytes(features.embedding * FINAL_STATE_GAIN),
                    "attention": _encode_bytes(features.attention),
                }
                write_atomically(self._get_path(chain), save(codes))

    def read_features(self, chain: CorpusChain) -> LanguageFeatures:
        """Return the stored features of `chain`."""
        codes = load_file(self._get_path(chain))
        return LanguageFeatures(_decode_bytes(codes["embedding"]) / FINAL_STATE_GAIN, _decode_bytes(codes["attention"]))
