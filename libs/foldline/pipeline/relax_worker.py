"""The program that each process of the relax pool runs: `python -m foldline.pipeline.relax_worker ENGINE SOCKET`."""

import gc
import json
import os
import sys
import threading
import traceback
from functools import cached_property

from foldline.allatom.engine import Engine, load_engine
from foldline.allatom.schedules import DEFAULT_SCHEDULE, POLISHED_SCHEDULE, TETHERED_SCHEDULE
from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Notice
from foldline.errors import FoldlineError
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import decode_backbone, decode_complete_backbone, encode_energies, encode_model
from foldline.pipeline.executor import OPERATIONS
from foldline.pipeline.relax_pool import MessageChannel
from foldline.pipeline.stages.folding import prepare_restraints
from foldline.structure.stereochemistry import check_stereochemistry


class _ParentStore:
    """An ArtifactStore that forwards each call to the parent process."""

    def __init__(self, channel: MessageChannel) -> None:
        self._channel = channel

    def _call_parent(self, kind: str, payload: bytes) -> bytes:
        self._channel.send_message(kind, payload)
        kind, payload = self._channel.receive_message()
        if kind == "error":
            raise FoldlineError("the artifact store failed")  # the parent raises the real error
        return payload

    def write_artifact(self, content: bytes) -> Artifact:
        return Artifact(self._call_parent("write", content).decode(), len(content))

    def read_artifact(self, artifact: Artifact) -> bytes:
        return self._call_parent("read", artifact.sha256.encode())

    def has_artifact(self, artifact: Artifact) -> bool:
        return bool(self.read_artifact(artifact))


class _EngineOperations:
    def __init__(self, engine_name: str, store: _ParentStore) -> None:
        self._engine_name, self._store = engine_name, store

    @cached_property
    def engine(self) -> Engine:
        # Loading creates millions of objects that all stay, and scanning them for garbage would take much of its time.
        gc.disable()
        try:
            return load_engine(self._engine_name)
        finally:
            gc.freeze()
            gc.enable()

    def fold_backbone(self, request: ops.FoldBackboneRequest) -> ops.FoldBackboneResponse:
        shared = request.input
        prepared = prepare_restraints(self._store, shared.sequence, shared.restraints)
        backbone = self.engine.fold_backbone(prepared.sampler, shared.seed, request.number, shared.polish)
        return prepared.store_backbone(self._store, backbone)

    def relax_model(self, request: ops.RelaxRequest) -> ops.RelaxResponse:
        shared, content = request.input, self._store.read_artifact(request.backbone)
        if request.tethered:
            backbone = decode_backbone(content, shared.sequence)
            atoms, energy = self.engine.relax_backbone(shared.sequence, backbone, None, shared.seed, TETHERED_SCHEDULE)
        else:
            backbone = decode_complete_backbone(content, shared.sequence, "backbone")
            restraints = prepare_restraints(self._store, shared.sequence, shared.restraints).sampler.restraints
            schedule = POLISHED_SCHEDULE if shared.polish else DEFAULT_SCHEDULE
            atoms, energy = self.engine.relax_backbone(shared.sequence, backbone, restraints, shared.seed, schedule)
        return ops.RelaxResponse(
            model=self._store.write_artifact(encode_model(shared.sequence, atoms)),
            energy=energy,
            engine=self.engine.version,
            notices=tuple(Notice("violation", item.message) for item in check_stereochemistry(atoms).list_violations()),
        )

    def score_residues(self, request: ops.ScoreResiduesRequest) -> ops.ScoreResiduesResponse:
        backbone = decode_complete_backbone(self._store.read_artifact(request.model), request.sequence, "model")
        energies = encode_energies(self.engine.compute_residue_energies(request.sequence, backbone, request.seed))
        return ops.ScoreResiduesResponse(
            energies=self._store.write_artifact(energies), energy_function=self.engine.energy_function
        )


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(1)


def _serve_requests(engine_name: str, channel: MessageChannel) -> None:
    operations = _EngineOperations(engine_name, _ParentStore(channel))
    request_types = {operation.name: request_type for request_type, operation in OPERATIONS.items()}
    while True:
        kind, payload = channel.receive_message()
        try:
            if kind == "load":
                operations.engine.load_kernels()
                channel.send_message("response")
            else:
                response = getattr(operations, kind)(request_types[kind].model_validate_json(payload))
                channel.send_message("response", response.model_dump_json().encode())
        except FoldlineError as error:
            channel.send_message("error", json.dumps([type(error).__name__, str(error), ""]).encode())
        except Exception as error:
            details = ["FoldlineError", f"{type(error).__name__}: {error}", traceback.format_exc()]
            channel.send_message("error", json.dumps(details).encode())


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _serve_requests(sys.argv[1], MessageChannel(int(sys.argv[2])))
