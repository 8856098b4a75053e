"""Compile every Numba kernel into the on-disk cache: `python -m foldline.kernels`."""

from foldline.core.msa import compile_filters
from foldline.folding.ab_initio import compile_fragment_assembler
from foldline.folding.protocol import compile_kernel
from foldline.search.library import compile_library_search
from foldline.structure.compare import compile_comparison
from foldline.structure.knots import compile_knots

if __name__ == "__main__":
    for compile_kernels in (
        compile_kernel,
        compile_fragment_assembler,
        compile_knots,
        compile_filters,
        compile_comparison,
        compile_library_search,
    ):
        compile_kernels()
