# From the repository's root:
#   docker build -f deploy/Dockerfile -t foldline:0.7.0 .
#   docker build -f deploy/Dockerfile -t foldline:0.7.0-cuda --build-arg VARIANT=cuda .
# The base needs apt, and Python 3.14 with pip as its python3.
ARG BASE=python:3.14-slim-bookworm

FROM ${BASE} AS builder
# For dependencies that have no wheel for this architecture. The final image has no compiler.
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential \
    && python3 -m pip install --no-cache-dir --root-user-action ignore 'uv>=0.14' \
    && python3 -m venv /venv
ENV UV_SYSTEM_CERTS=true
WORKDIR /source

# PyTorch's build: cpu, cuda (PyPI's), or another of PyTorch's own indexes, such as cu130.
ARG VARIANT=cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/${VARIANT}
COPY pyproject.toml requirements.lock ./
# The locked CUDA libraries are those of PyPI's build, so they do not constrain another build.
RUN if [ "$VARIANT" != cuda ]; then \
        sed -i -E '/^(nvidia-|cuda-|triton==)/d' requirements.lock \
        && python3 -m uv pip install --python /venv --constraint requirements.lock --no-deps --default-index "$TORCH_INDEX" torch; \
    fi \
    && python3 -m uv pip install --python /venv --constraint requirements.lock --requirement pyproject.toml --extra all --compile-bytecode

# For holders of its licence: the URL of a PyRosetta wheel.
ARG PYROSETTA=""
RUN if [ -n "$PYROSETTA" ]; then python3 -m uv pip install --python /venv --constraint requirements.lock "$PYROSETTA"; fi

COPY README.md LICENSE ./
COPY libs libs
COPY services services
COPY deploy/entrypoint.sh /venv/bin/entrypoint.sh
# The processor that the kernels are compiled for. entrypoint.sh has the default for each architecture.
ARG PROCESSOR=""
ENV PATH=/venv/bin:$PATH NUMBA_CPU_NAME=${PROCESSOR} NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/tmp/kernels
# Numba validates its cache by each source file's modification time, of which an image layer keeps whole seconds only.
RUN pip install --no-cache-dir --no-deps . \
    && for file in $(find /venv/lib/*/site-packages/foldline -name '*.py'); do \
        touch -d "@$(stat -c %Y "$file")" "$file"; done \
    && mkdir /kernels \
    && entrypoint.sh python -m foldline.kernels

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates clustalw hhsuite mmseqs2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp foldline
COPY --from=builder /venv /venv
COPY --from=builder /tmp/kernels /kernels

ARG PROCESSOR=""
ENV PATH=/venv/bin:$PATH NUMBA_CPU_NAME=${PROCESSOR} NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/tmp/kernels
# GKE mounts the GPU driver's libraries here, and does not add them to the loader's search path.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV HOME=/tmp FOLDLINE_HOME=/tmp/home
USER 10001:10001
WORKDIR /tmp
EXPOSE 50051 9090
ENTRYPOINT ["entrypoint.sh", "foldline"]
CMD ["--help"]
