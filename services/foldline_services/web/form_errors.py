"""Collecting every error of a form, by field. The gateway uses it too."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldline.errors import InputError

_MAX_MESSAGE_COUNT = 100  # of one field


class FormError(InputError):
    """Invalid input, with the messages of each field in `messages_by_field`."""

    def __init__(self) -> None:
        super().__init__()
        self.messages_by_field: dict[str, list[str]] = {}

    def __str__(self) -> str:
        return "\n".join(f"{field}: {text}" for field, texts in self.messages_by_field.items() for text in texts)

    def add_message(self, field: str, message: str) -> None:
        """Record `message` for `field`, unless it is already there."""
        messages = self.messages_by_field.setdefault(field, [])
        if message not in messages and len(messages) <= _MAX_MESSAGE_COUNT:
            messages.append(message if len(messages) < _MAX_MESSAGE_COUNT else "further errors are not listed")

    def has_messages(self, *fields: str) -> bool:
        """Return whether any of `fields`, or by default any field, has a message."""
        return any(field in self.messages_by_field for field in fields or self.messages_by_field)

    @contextmanager
    def collect_errors(self, field: str, filename: str = "") -> Iterator[None]:
        """Record an InputError from the block for `field`, after `filename` if given, instead of raising it."""
        try:
            yield
        except InputError as error:
            self.add_message(field, f"{filename}: {error}" if filename else str(error))

    def raise_if_invalid(self) -> None:
        """Raise this error if any message was recorded."""
        if self.messages_by_field:
            raise self
