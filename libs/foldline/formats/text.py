"""Text input: decompression, decoding, size limits and removal of invisible characters."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TextIO

import charset_normalizer
from xopen import xopen

from foldline.errors import InputError

STANDARD_INPUT = Path("-")
MAX_TEXT_SIZE = 256 * 2**20  # characters, after decompression
MAX_LINE_COUNT = 5_000_000
# Real files have a compression ratio near 10. The ratio is measured on the first _RATIO_SAMPLE_SIZE bytes.
MAX_COMPRESSION_RATIO, _RATIO_SAMPLE_SIZE = 200, 2**18
_BLOCK_SIZE = 2**20
_ENCODING_SAMPLE_SIZE = 2**22
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "cp1251"]
# Sequences are not prose, so they exceed charset-normalizer's default of 0.2. UTF-16 decoded as UTF-8 scores 4.
_MAX_MESS_RATIO = 3.0
_SIZE_ERROR = f"the text exceeds the limit of {MAX_TEXT_SIZE // 2**20} MB after decompression"
# Web pages and word processors insert these. Concatenated files also keep their byte-order marks.
_INVISIBLE_CHARACTERS = dict.fromkeys("\ufeff\u200b\u2060\u00ad", "") | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
# MMseqs2 and HH-suite end each entry with a NUL, after a line end. Any other NUL has overwritten data.
_TERMINATOR = re.compile(r"(?<![^\n])\0{1,2}(?=[>#\n])|(?<![^\n])\0+\Z|(?<!\0)\0\Z")


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefix the message of any InputError raised in the block with `source`, and keep the error's class."""
    try:
        yield
    except InputError as error:
        error.args = (f"{source}: {error}",)
        raise


class _PrefixedReader(io.RawIOBase):
    """A stream that returns `prefix`, which was already read from `file`, and then the rest of `file`."""

    def __init__(self, prefix: bytes, file: IO[bytes]) -> None:
        self._prefix, self._file = io.BytesIO(prefix), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._prefix.read(len(buffer)) or self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


class _DecompressingReader(io.RawIOBase):
    """A stream that decompresses `file`. The format is detected from the content, as suffixes are unreliable."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = xopen(file, "rb", threads=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._file.read(len(buffer))
        except Exception as error:  # each decompressor raises its own class
            raise InputError(f"decompression failed: {error}") from error
        buffer[: len(content)] = content
        return len(content)


def _check_compression_ratio(sample: bytes) -> None:
    file, size, max_size = _DecompressingReader(io.BytesIO(sample)), 0, MAX_COMPRESSION_RATIO * _RATIO_SAMPLE_SIZE
    with suppress(InputError):  # the sample is a truncated stream
        while size <= max_size and (block := file.read(_BLOCK_SIZE)):
            size += len(block)
    if size > max_size:
        raise InputError(f"the file decompresses to more than the limit of {MAX_COMPRESSION_RATIO} times its size")


def _detect_encoding(sample: bytes) -> str:
    end = len(sample)
    while len(sample) == _ENCODING_SAMPLE_SIZE and not sample[end - 4 : end].isascii():
        end -= 4  # a truncated sample must end at a character boundary
    matches = charset_normalizer.from_bytes(
        sample[:end], cp_isolation=_ENCODINGS, threshold=_MAX_MESS_RATIO, preemptive_behaviour=False
    )
    if not matches:
        raise InputError("the file is not text; save it as plain text in UTF-8")
    # The library ranks by similarity to prose, which puts a code page above valid UTF-8 such as "Aβ42".
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding


def _wrap_as_text(file: IO[bytes]) -> TextIO:
    _check_compression_ratio(sample := file.read(_RATIO_SAMPLE_SIZE))
    content = io.BufferedReader(_DecompressingReader(io.BufferedReader(_PrefixedReader(sample, file))), _BLOCK_SIZE)
    encoding = _detect_encoding(sample := content.read(_ENCODING_SAMPLE_SIZE))
    stream = io.BufferedReader(_PrefixedReader(sample, content), _BLOCK_SIZE)
    # An undecodable byte is harmless in a description or a remark, and the parsers reject one anywhere else.
    return io.TextIOWrapper(stream, encoding="utf-8-sig" if encoding == "utf_8" else encoding, errors="replace")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open `path`, or standard input for "-", as a stream of decompressed and decoded text."""
    try:
        if path == STANDARD_INPUT:
            yield _wrap_as_text(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                yield _wrap_as_text(file)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error


def read_text_with_limits(file: TextIO, prefix: str = "") -> str:
    """Return `prefix` and the rest of `file`, up to MAX_TEXT characters and MAX_LINE_COUNT lines."""
    blocks, size, line_count = [prefix], len(prefix), prefix.count("\n")
    while block := file.read(_BLOCK_SIZE):
        if len(blocks) == 1 and not prefix:
            normalize_text(block[:4096])  # rejects a binary file before all of it is read
        blocks.append(block)
        size, line_count = size + len(block), line_count + block.count("\n")
        if size > MAX_TEXT_SIZE:
            raise InputError(_SIZE_ERROR)
        if line_count > MAX_LINE_COUNT:
            raise InputError(f"the text exceeds the limit of {MAX_LINE_COUNT:,} lines")
    return "".join(blocks)


def check_file_size(path: Path) -> None:
    """Reject a file that exceeds MAX_TEXT on disk, without reading it. `open_text` reports a missing file."""
    with suppress(OSError):
        if path.stat().st_size > MAX_TEXT_SIZE:
            raise InputError(_SIZE_ERROR)


def read_text(path: Path) -> str:
    """Return the decompressed and decoded content of `path`. An empty file is an error."""
    check_file_size(path)
    with open_text(path) as file:
        text = read_text_with_limits(file)
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


def decode_text(content: bytes) -> str:
    """Decompress and decode `content`, such as an upload, with the limits of `read_text`."""
    if len(content) > MAX_TEXT_SIZE:
        raise InputError(_SIZE_ERROR)
    return read_text_with_limits(_wrap_as_text(io.BytesIO(content)))


def normalize_text(text: str) -> str:
    """Return `text` with ASCII spaces and LF line ends, and without invisible characters or entry terminators."""
    if not text.isascii():
        for character, replacement in _INVISIBLE_CHARACTERS.items():
            text = text.replace(character, replacement)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text and (index := (text := _TERMINATOR.sub("", text)).find("\0")) >= 0:
        context = text[max(index - 30, 0) : index].rpartition("\n")[2]
        location = f" after {context!r}" if context and context.isascii() and context.isprintable() else ""
        raise InputError(f"the file has a NUL byte{location}, so it is corrupt or is not plain text")
    return text


def iter_lines(text: str) -> Iterator[str]:
    """Yield the normalized lines of `text`. Blocks are normalized lazily, so a parser can fail early."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK_SIZE) + 1 or len(text)
        *lines, last_line = normalize_text(text[start:stop]).split("\n")
        yield from [*lines, last_line] if last_line else lines
        start = stop
