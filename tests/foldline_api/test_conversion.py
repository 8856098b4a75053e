from typing import get_args

import pytest

from foldline.core.artifacts import Artifact
from foldline.core.value import Value
from foldline.errors import InputError
from foldline.pipeline.operations import StageResponse
from foldline.pipeline.spec import JobSpec
from foldline_api.conversion import from_message, to_message
from foldline_api.routes import ROUTES
from foldline_api.v1 import orchestrator_pb2 as api
from tests.helpers import S


def find_value_type(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Value):
        return annotation
    return next(filter(None, map(find_value_type, get_args(annotation))), None)


def list_missing_fields(value_type, descriptor):
    for name, field in value_type.model_fields.items():
        if name not in descriptor.fields_by_name:
            yield from [f"{descriptor.name}.{name}"] * (name not in StageResponse.model_fields)
        elif nested_type := find_value_type(field.annotation):
            yield from list_missing_fields(nested_type, descriptor.fields_by_name[name].message_type)


def test_every_library_field_has_a_protobuf_field():
    """A field without one would be dropped in silence, and a server would then compute other models."""
    pairs = [(JobSpec, api.JobSpec)]
    for route in ROUTES.values():
        pairs += [(route.operation.request_type, route.request_class)]
        pairs += [(route.operation.response_type, route.response_class)]
    assert [name for value, message in pairs for name in list_missing_fields(value, message.DESCRIPTOR)] == []


def test_spec_survives_conversion():
    target = {"name": "t", "sequence": S, "first_residue_number": 19, "notes": ["a note"]}
    target["replaced_residues"] = [{"residue_number": 23, "original": "X", "replacement": "A"}]
    task = {"preset": "paper", "refinement": {}, "reference": {"content": Artifact.from_content(b"pdb")}}
    spec = JobSpec(target=target, seed=2**32 - 1, no_templates=True, predict=task)
    message = to_message(spec, api.JobSpec)
    assert (message.predict.preset, message.target.chains[0].first_residue_number) == (api.PRESET_PAPER, 19)
    assert from_message(message, JobSpec) == spec


def test_unknown_enum_value_is_named():
    with pytest.raises(InputError, match=r"^predict\.preset: expected 'fast', 'standard' or 'paper', got 7$"):
        from_message(api.JobSpec(predict={"preset": 7}), JobSpec)
