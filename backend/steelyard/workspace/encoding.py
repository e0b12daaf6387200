"""From a file's bytes to its text, and back without touching what did not change."""

import codecs
import io
import tokenize

from steelyard.domain.errors import UsageError
from steelyard.workspace.line_changes import kept_lines, split_lines


class EncodingError(UsageError):
    """Bytes that are not text, or text that a file's encoding cannot hold."""


def decode(data: bytes) -> str:
    """The text, with no BOM and with "\\n" for every "\\r\\n"."""
    try:
        text = data.decode(encoding_of(data))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise EncodingError(
            "not UTF-8 or an encoding that it declares; save it as UTF-8"
        ) from error
    return text.replace("\r\n", "\n")


def encode(text: str, original: bytes) -> bytes:
    """`text`, saved as `original` was: its encoding, BOM, line ends and final newline.

    Unchanged lines keep their very bytes. A new line ends as the one above it does.
    """
    encoding = encoding_of(original).removesuffix("-sig")
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    saved = io.BytesIO(original.removeprefix(mark)).readlines()
    lines = split_lines(text)
    kept = kept_lines(split_lines(decode(original)), lines)
    ending = newline_of(original).encode()
    parts = [mark]
    for index, line in enumerate(lines):
        if index in kept:
            raw = saved[kept[index]]
            ending = _ending_of(raw) or ending
            parts += [raw.removesuffix(_ending_of(raw)), ending]
        else:
            parts += [_encode_line(line, encoding), ending]
    ends_open = not _ending_of(saved[-1]) if saved else not text.endswith("\n")
    return b"".join(parts[:-1] if lines and ends_open else parts)


def encoding_of(data: bytes) -> str:
    """For bytes that `decode` takes. It is "utf-8-sig" with a BOM."""
    return tokenize.detect_encoding(io.BytesIO(data).readline)[0]


def newline_of(data: bytes) -> str:
    """How the first line ends."""
    return _ending_of(data[: data.find(b"\n") + 1]).decode() or "\n"


def _ending_of(line: bytes) -> bytes:
    return next((ending for ending in (b"\r\n", b"\n") if line.endswith(ending)), b"")


def _encode_line(line: str, encoding: str) -> bytes:
    try:
        return line.encode(encoding)
    except UnicodeEncodeError as error:
        refused = error.object[error.start : error.end]
        raise EncodingError(f"the file is in {encoding}, which cannot hold {refused!r}") from error
