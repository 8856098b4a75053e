"""Foldline predicts a protein's structure and its disordered regions from its sequence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldline.api import (
        compare_structures,
        load_result,
        predict_disorder,
        predict_structure,
        refine_model,
        score_models,
    )

__all__ = ["compare_structures", "load_result", "predict_disorder", "predict_structure", "refine_model", "score_models"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that importing one of the package's modules stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'foldline' has no attribute {name!r}")
    return getattr(import_module("foldline.api"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
