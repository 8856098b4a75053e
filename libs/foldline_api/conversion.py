"""Conversion between the library's values and protobuf messages, whose fields have the same names."""

from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message

from foldline.core.value import Value


def _get_enum_prefix(enum: Any) -> str:
    return enum.values[0].name.removesuffix("UNSPECIFIED")


def get_enum_name(enum: Any, number: int) -> str:
    """Return the library's name for an enum value: "standard" for PRESET_STANDARD."""
    return enum.Name(number).removeprefix(_get_enum_prefix(enum.DESCRIPTOR)).lower()


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _encode_field(field: Any, value: Any) -> Any:
    if field.enum_type:
        return _get_enum_prefix(field.enum_type) + value.upper()
    return _encode_fields(field.message_type, value) if field.message_type else value


def _encode_fields(descriptor: Any, value: object) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field in descriptor.fields:
        if (item := getattr(value, field.name, None)) is None:
            continue
        if _is_map(field):
            value_field = field.message_type.fields_by_name["value"]
            fields[field.name] = {key: _encode_field(value_field, entry) for key, entry in item.items()}
        elif field.is_repeated:
            fields[field.name] = [_encode_field(field, entry) for entry in item]
        else:
            fields[field.name] = _encode_field(field, item)
    return fields


def to_message[Kind: Message](value: object, message_type: type[Kind]) -> Kind:
    """Build a message from the attributes of `value` that are named like its fields."""
    return message_type(**_encode_fields(message_type.DESCRIPTOR, value))


def _decode_field(field: Any, value: Any) -> Any:
    if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
        return known.name.removeprefix(_get_enum_prefix(field.enum_type)).lower()
    return _decode_fields(value) if field.message_type else value


def _decode_fields(message: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        item = getattr(message, field.name)
        if _is_map(field):
            value_field = field.message_type.fields_by_name["value"]
            fields[field.name] = {key: _decode_field(value_field, item[key]) for key in sorted(item)}
        elif field.is_repeated:
            fields[field.name] = [_decode_field(field, entry) for entry in item]
        # An absent message, an unspecified enum and the integer 0 select the library's default.
        elif message.HasField(field.name) if field.has_presence else (item or type(item) is not int):
            fields[field.name] = _decode_field(field, item)
    return fields


def from_message[Kind: Value](message: Message, value_type: type[Kind]) -> Kind:
    """Build a value from a message, or raise an InputError that names the invalid field."""
    return value_type.from_input(**_decode_fields(message))


def dump_message(message: Message) -> dict[str, Any]:
    """Return a message as the JSON that the job database stores."""
    return MessageToDict(message, preserving_proto_field_name=True)


def parse_message[Kind: Message](stored: dict[str, Any], message_type: type[Kind]) -> Kind:
    """Parse the JSON of `dump_message`, from any release."""
    return ParseDict(stored, message_type(), ignore_unknown_fields=True)
