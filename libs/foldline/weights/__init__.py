"""The shipped weights, tables and template library. README.md beside them is their card."""

from pathlib import Path

_DIRECTORY = Path(__file__).parent
GEOMETRY = _DIRECTORY / "geometry.safetensors"
TEMPLATE_LIBRARY = _DIRECTORY / "templates.npz"
TEMPLATE_SEARCH = _DIRECTORY / "template_search.safetensors"
RAMACHANDRAN = _DIRECTORY / "ramachandran.safetensors"
ACCURACY = _DIRECTORY / "accuracy.safetensors"
ACCURACY_COARSE = _DIRECTORY / "accuracy_coarse.safetensors"
TRREFINE = _DIRECTORY / "trrefine.safetensors"
BACKGROUND = _DIRECTORY / "background.safetensors"
FRAGMENTS = _DIRECTORY / "fragments.safetensors"
DISORDER = _DIRECTORY / "disorder.safetensors"
DISORDER_FAST = _DIRECTORY / "disorder_fast.safetensors"
ORDER_SCORE = _DIRECTORY / "order_score.json"
CORRECTOR = _DIRECTORY / "corrector.safetensors"
MARGINS = _DIRECTORY / "margins.json"
