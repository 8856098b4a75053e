from foldline_api.v1 import common_pb2 as _common_pb2
from foldline_api.v1 import refinement_pb2 as _refinement_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FoldingInput(_message.Message):
    __slots__ = ("sequence", "restraints", "seed", "polish", "engine")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    POLISH_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    restraints: _common_pb2.Artifact
    seed: int
    polish: bool
    engine: str
    def __init__(self, sequence: _Optional[str] = ..., restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., seed: _Optional[int] = ..., polish: _Optional[bool] = ..., engine: _Optional[str] = ...) -> None: ...

class FoldBackboneRequest(_message.Message):
    __slots__ = ("input", "number")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    input: FoldingInput
    number: int
    def __init__(self, input: _Optional[_Union[FoldingInput, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class FoldBackboneResponse(_message.Message):
    __slots__ = ("model", "energy", "restraint_layout", "weights", "faults", "violations")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FIELD_NUMBER: _ClassVar[int]
    RESTRAINT_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    energy: float
    restraint_layout: str
    weights: _containers.ScalarMap[str, str]
    faults: _containers.RepeatedScalarFieldContainer[str]
    violations: _containers.RepeatedCompositeFieldContainer[_common_pb2.Violation]
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., energy: _Optional[float] = ..., restraint_layout: _Optional[str] = ..., weights: _Optional[_Mapping[str, str]] = ..., faults: _Optional[_Iterable[str]] = ..., violations: _Optional[_Iterable[_Union[_common_pb2.Violation, _Mapping]]] = ...) -> None: ...

class RelaxRequest(_message.Message):
    __slots__ = ("input", "backbone", "engine", "tethered")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    BACKBONE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    TETHERED_FIELD_NUMBER: _ClassVar[int]
    input: FoldingInput
    backbone: _common_pb2.Artifact
    engine: str
    tethered: bool
    def __init__(self, input: _Optional[_Union[FoldingInput, _Mapping]] = ..., backbone: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., engine: _Optional[str] = ..., tethered: _Optional[bool] = ...) -> None: ...

class RelaxResponse(_message.Message):
    __slots__ = ("model", "energy", "engine", "warnings")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    energy: float
    engine: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., energy: _Optional[float] = ..., engine: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class FoldAbInitioRequest(_message.Message):
    __slots__ = ("input", "number")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    input: FoldingInput
    number: int
    def __init__(self, input: _Optional[_Union[FoldingInput, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class FoldAbInitioResponse(_message.Message):
    __slots__ = ("model", "weights")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    weights: _containers.ScalarMap[str, str]
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., weights: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ScoreResiduesRequest(_message.Message):
    __slots__ = ("sequence", "model", "seed", "engine")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    model: _common_pb2.Artifact
    seed: int
    engine: str
    def __init__(self, sequence: _Optional[str] = ..., model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., seed: _Optional[int] = ..., engine: _Optional[str] = ...) -> None: ...

class ScoreResiduesResponse(_message.Message):
    __slots__ = ("energies", "energy_function")
    ENERGIES_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FUNCTION_FIELD_NUMBER: _ClassVar[int]
    energies: _common_pb2.Artifact
    energy_function: str
    def __init__(self, energies: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., energy_function: _Optional[str] = ...) -> None: ...

class ResampleRequest(_message.Message):
    __slots__ = ("input", "start", "proposal", "number")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    input: FoldingInput
    start: _common_pb2.Artifact
    proposal: _refinement_pb2.Proposal
    number: int
    def __init__(self, input: _Optional[_Union[FoldingInput, _Mapping]] = ..., start: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., proposal: _Optional[_Union[_refinement_pb2.Proposal, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class ResampleResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class FitBackboneRequest(_message.Message):
    __slots__ = ("input", "backbone")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    BACKBONE_FIELD_NUMBER: _ClassVar[int]
    input: FoldingInput
    backbone: _common_pb2.Artifact
    def __init__(self, input: _Optional[_Union[FoldingInput, _Mapping]] = ..., backbone: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class FitBackboneResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
