BIN := .venv/bin
UV := scripts/uv.sh
SHARED ?= ../shared
SWISSPROT ?= $(HOME)/.cache/foldline/swissprot.fasta
# PyPI's PyTorch brings several GB of CUDA, so without a GPU the CPU build goes in first. Empty skips that step.
TORCH_INDEX ?= $(if $(shell command -v nvidia-smi),,https://download.pytorch.org/whl/cpu)
export FOLDLINE_SHARED := $(SHARED)
export FOLDLINE_SWISSPROT := $(SWISSPROT)

.PHONY: install programs cluster-tools test-cluster test-install swissprot language-model example test lint stubs lock benchmark FORCE

install: .venv/compiled
	@scripts/programs.sh

programs:
	scripts/programs.sh --install

cluster-tools:
	scripts/cluster_tools.sh

swissprot: $(SWISSPROT)

$(SWISSPROT):
	scripts/swissprot.sh $@

language-model: .venv/installed
	$(BIN)/python -c 'from foldline.nn.esm_files import download_esm_files; download_esm_files()'

example: install
	$(BIN)/foldline predict examples/ubiquitin.fasta -o out

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# On the cluster that KUBECONFIG names. VALUES is a file that says where its images are.
test-cluster: install
	FOLDLINE_CLUSTER_VALUES=$(VALUES) $(BIN)/pytest -x -rP tests/cluster/test_cluster.py

test-install:
	TORCH_INDEX=$(TORCH_INDEX) scripts/test_install.sh

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/python scripts/generate_stubs.py --check

stubs: .venv/installed
	$(BIN)/python scripts/generate_stubs.py

benchmark: install swissprot cluster-tools
	$(BIN)/python -m benchmarks.interfaces $(SHARED) $(SWISSPROT)
	for work in relax compare batch; do $(BIN)/python -m benchmarks.reference_tools $$work $(SHARED) || exit; done
	$(BIN)/python -m benchmarks.folding $(SHARED)
	$(BIN)/python -m benchmarks.casp $(SHARED) out/short_set
	$(BIN)/python -m benchmarks.casp $(SHARED) out/short_set_alone --no-msa
	$(BIN)/python -m benchmarks.casp $(SHARED) out/multi_domain --multi-domain
	$(BIN)/python -m benchmarks.everyday $(SHARED) out/everyday
	$(BIN)/python -m benchmarks.everyday $(SHARED) out/everyday_alone --no-templates
	$(BIN)/python -m benchmarks.standard $(SHARED) out/standard
	$(BIN)/python -m benchmarks.accuracy $(SHARED)
	$(BIN)/python -m benchmarks.refinement accuracy $(SHARED) out/standard
	$(BIN)/python -m benchmarks.refinement paper $(SHARED) $(SWISSPROT)
	$(BIN)/python -m benchmarks.inputs $(SHARED)
	$(BIN)/python -m benchmarks.templates $(SHARED)
	$(BIN)/python -m benchmarks.geometry_time $(SHARED) --no-peer
	$(BIN)/python -m benchmarks.search $(SHARED) $(SWISSPROT) out/swissprot
	$(BIN)/python -m benchmarks.disorder $(SHARED) out/disorder --no-peer
	$(BIN)/python -m benchmarks.residue_disorder $(SHARED) out/residue_disorder
	for name in startup files report fault_injection; do $(BIN)/python -m benchmarks.$$name || exit; done
	$(BIN)/python -m benchmarks.load
	$(BIN)/python -m benchmarks.scaling $(SHARED)

# Pins the latest release of every package that pyproject.toml allows. `make lock UPGRADE=` keeps the existing pins.
UPGRADE ?= --upgrade
lock: .venv/pyvenv.cfg
	$(UV) pip compile --quiet $(UPGRADE) --python .venv --all-extras --no-header --no-annotate pyproject.toml -o requirements.lock

# Checked on every run, and written only if .venv is missing or has another Python.
.venv/pyvenv.cfg: FORCE
	@scripts/create_environment.sh .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml requirements.lock
	scripts/install_torch.sh .venv $(TORCH_INDEX)
	$(UV) pip install --python .venv --constraint requirements.lock --editable '.[all,dev]'
	touch $@

# Numba's cache notices a change in a function's own file, but not in the files of the functions that it calls.
.venv/compiled: .venv/installed $(wildcard libs/foldline/folding/kernel/*.py libs/foldline/structure/*.py \
		libs/foldline/search/backbone_codec.py libs/foldline/search/profile_alignment.py)
	find libs -name '*.nb[ic]' -delete
	$(BIN)/python -m foldline.kernels
	touch $@
