"""Converting protobuf's text format to its wire format, several times faster than protobuf's own Python parser."""

import codecs
import functools
import itertools
import math
import re
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import length_hint
from typing import NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tfinspect.base import limits, notes
from tfinspect.base.text import brief
from tfinspect.formats.wire import Data, encode_varint, too_many_ops

# Colons carry no meaning that the descriptors do not, so they pass as white space.
_TOKEN = re.compile(
    rb"""[\s:]*([\w.+/-]+|[{}]|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|#[^\n]*|[^\s:]|\Z)"""
)
_RARE_ESCAPE = re.compile(rb"""\\(?:[^0-3nrt"'\\])""")
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|.)")
_NAME = re.compile(rb"[A-Za-z_]\w*|\d+")
_CHUNK = 1 << 20
_CLOSERS = {b"{": b"}", b"<": b">"}
_QUOTES = b"\"'"
_END = b""
_BOOLS = {b"true": 1, b"True": 1, b"t": 1, b"1": 1, b"false": 0, b"False": 0, b"f": 0, b"0": 0}
_SHORT_LENGTHS = [encode_varint(n) for n in range(2048)]
_UNCLOSED = "the text ends inside a message, so the file is truncated or lacks a closing brace"


class TextError(Exception):
    """The text is not well formed. The message starts with the line and the column."""


class _Field(NamedTuple):
    tag: bytes
    message: Descriptor | None  # for a field that holds a message
    encode: Callable[[bytes], bytes] | None  # for a number, a bool or an enum
    known: dict[bytes, bytes]  # its tokens that were encoded before


def _integer(token: bytes, low: int, high: int) -> int:
    digits = token.lstrip(b"-")
    value = int(token, 8) if digits[:1] == b"0" and digits.isdigit() else int(token, 0)
    if not low <= value < high:
        raise ValueError
    return value


def _real(token: bytes, code: str) -> bytes:
    value = float(token if token.lower().endswith(b"inf") else token.rstrip(b"fF"))
    try:
        return struct.pack(code, value)
    except OverflowError:
        return struct.pack(code, math.copysign(math.inf, value))


def _encoder(field: FieldDescriptor) -> tuple[int, Callable[[bytes], bytes] | None]:
    """A field's wire type, and the function from its token to its bytes."""
    if field.type in (field.TYPE_MESSAGE, field.TYPE_STRING, field.TYPE_BYTES):
        return 2, None
    if field.type == field.TYPE_FLOAT:
        return 5, lambda token: _real(token, "<f")
    if field.type == field.TYPE_DOUBLE:
        return 1, lambda token: _real(token, "<d")
    if field.type == field.TYPE_BOOL:
        return 0, lambda token: bytes([_BOOLS[token]])
    bits = 64 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 32
    low = 0 if field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64) else -(1 << bits - 1)
    names = {value.name.encode(): value.number for value in field.enum_type.values} if field.enum_type else {}

    def number(token: bytes) -> int:
        return int(names[token]) if token in names else _integer(token, low, low + (1 << bits))

    if field.type in (field.TYPE_SINT32, field.TYPE_SINT64):
        return 0, lambda token: encode_varint(number(token) << 1 ^ number(token) >> 63)
    if field.type in (field.TYPE_FIXED32, field.TYPE_SFIXED32, field.TYPE_FIXED64, field.TYPE_SFIXED64):
        return (1 if bits == 64 else 5), lambda token: (number(token) % (1 << bits)).to_bytes(bits // 8, "little")
    return 0, lambda token: encode_varint(number(token) % (1 << 64))


@functools.cache
def _fields(descriptor: Descriptor | None) -> dict[bytes, _Field]:
    found = {}
    for field in descriptor.fields if descriptor else ():
        kind, encode = _encoder(field)
        found[field.name.encode()] = _Field(encode_varint(field.number << 3 | kind), field.message_type, encode, {})
    return found


def _rare_escape(match: "re.Match[bytes]") -> bytes:
    code = match[1]
    if code[:1] in b"uU" and len(code) > 1:
        return chr(int(code[1:], 16)).encode()
    if code[:1] == b"x":
        return bytes([int(code[1:], 16)])
    if code[:1] in b"01234567":
        return bytes([int(code, 8)])
    return bytes([b"\a\b\f\n\r\t\v\\?'\""[b"abfnrtv\\?'\"".index(code)]])


def _unquoted(token: bytes) -> bytes:
    if len(token) < 2:
        raise ValueError
    inner = token[1:-1]
    if b"\\" not in inner:
        return inner
    return _ESCAPE.sub(_rare_escape, inner) if _RARE_ESCAPE.search(inner) else codecs.escape_decode(inner)[0]


def _framed(tag: bytes, payload: bytes) -> bytes:
    length = len(payload)
    return tag + (_SHORT_LENGTHS[length] if length < 2048 else encode_varint(length)) + payload


class Parser:
    """Converts one text. Afterwards `unknown` holds the names of the fields that it skipped."""

    def __init__(self, text: Data, task: notes.Task) -> None:
        self.unknown: dict[str, None] = {}
        self._text, self._task = text, task
        self._chunk: tuple[int, int, Iterator[bytes]] = (0, 0, iter(()))
        self._next = itertools.chain(itertools.chain.from_iterable(self._chunks()), itertools.repeat(_END)).__next__
        self._ended = False

    def parse(self, descriptor: Descriptor) -> bytes:
        """The text as a binary message of the given type. Raises TextError."""
        return self._message(descriptor, _END, 0)

    def _chunks(self) -> Iterator[Iterator[bytes]]:
        """The tokens, about a megabyte of text at a time, without comments."""
        text, start = self._text, 0
        while start < len(text):
            end = text.find(b"\n", start + _CHUNK, start + 2 * _CHUNK) + 1
            if not end:  # a very long line: cut it between tokens
                end = deque(itertools.islice(_TOKEN.finditer(text, start), _CHUNK // 4), 1)[0].end()
            tokens = _TOKEN.findall(text, start, end)
            while tokens and not tokens[-1]:
                tokens.pop()
            if text.find(b"#", start, end) >= 0:
                tokens = [token for token in tokens if token[0] != 35]
            self._chunk = (start, end, iter(tokens))
            yield self._chunk[2]
            start = end
            self._task.fraction = start / len(text)
        self._ended = True

    def _message(self, descriptor: Descriptor | None, closer: bytes, depth: int) -> bytes:
        """Convert the fields up to `closer`. Without a descriptor they are skipped."""
        if depth > limits.MESSAGE_DEPTH:
            raise self._error(f"messages nest more than {limits.MESSAGE_DEPTH} deep, the limit")
        advance, known = self._next, _fields(descriptor)
        parts: list[bytes] = []
        name = advance()
        while name != closer:
            field = known.get(name)
            if field is None:
                name = self._unknown(descriptor, name, parts, depth)
                continue
            token = advance()
            if token == b"{" and field.message:
                parts.append(_framed(field.tag, self._message(field.message, b"}", depth + 1)))
                if depth < 4 and len(parts) > limits.STORED_OPS and name.startswith(b"node"):
                    raise too_many_ops()
            elif token in field.known:
                parts.append(field.known[token])
            else:
                name = self._value(name, field, token, parts, depth)
                continue
            name = advance()
        return b"".join(parts)

    def _value(self, name: bytes, field: _Field | None, token: bytes, parts: list[bytes], depth: int) -> bytes:
        """Add the value that starts at `token`, or skip it if its field is unknown. Returns the token after it."""
        if token == b"[" and depth <= limits.MESSAGE_DEPTH:
            token = self._next()
            while token != b"]":
                token = self._next() if token == b"," else self._value(name, field, token, parts, depth + 1)
            return self._next()
        try:
            if token in _CLOSERS and (field is None or field.message):
                payload = self._message(field.message if field else None, _CLOSERS[token], depth + 1)
                parts.append(_framed(field.tag, payload) if field else b"")
            elif token and token[0] in _QUOTES and (field is None or not (field.message or field.encode)):
                pieces = []
                while token and token[0] in _QUOTES:
                    pieces.append(_unquoted(token))
                    token = self._next()
                parts.append(_framed(field.tag, b"".join(pieces)) if field else b"")
                return token
            elif field and field.encode:
                parts.append(field.tag + field.encode(token))
                if len(field.known) < 1024:
                    field.known[token] = parts[-1]
            elif field or not re.match(rb"[\w.+-]", token):
                raise ValueError
        except (ValueError, KeyError):
            raise self._error(_complaint(name, field, token)) from None
        return self._next()

    def _unknown(self, descriptor: Descriptor | None, name: bytes, parts: list[bytes], depth: int) -> bytes:
        """Step over a token that names no field of the message, and its value. Returns the token after that."""
        if name in (b",", b";"):
            return self._next()
        if name == b"[":
            return self._extension(descriptor, parts, depth)
        if not _NAME.fullmatch(name):
            raise self._error(f"expected a field name, not {_shown(name)}" if name else _UNCLOSED)
        if descriptor:
            self.unknown[f"{descriptor.name}.{name.decode()}"] = None
        return self._value(name, None, self._next(), parts, depth)

    def _extension(self, descriptor: Descriptor | None, parts: list[bytes], depth: int) -> bytes:
        """Read `[type.googleapis.com/name] { … }`, the spelled-out form of an Any."""
        url = self._next()
        if self._next() != b"]":
            raise self._error("expected a type name in brackets")
        inner = None
        if descriptor and descriptor.full_name == "google.protobuf.Any":
            with suppress(KeyError, TypeError, ValueError):
                inner = descriptor.file.pool.FindMessageTypeByName(url.rpartition(b"/")[2].decode())
        if not inner:
            return self._value(url, None, self._next(), parts, depth)
        parts.append(_framed(b"\x0a", url))
        return self._value(url, _Field(b"\x12", inner, None, {}), self._next(), parts, depth)

    def _error(self, problem: str) -> TextError:
        """An error at the token that was read last."""
        start, end, unread = self._chunk
        offset = len(self._text)
        if not self._ended:
            starts = [m.start(1) for m in _TOKEN.finditer(self._text, start, end) if m[1] and m[1][0] != 35]
            offset = starts[len(starts) - length_hint(unread) - 1]
        line = 1 + sum(self._text[at : min(at + _CHUNK, offset)].count(b"\n") for at in range(0, offset, _CHUNK))
        column = offset - self._text.rfind(b"\n", 0, offset)
        return TextError(f"line {line}, column {column}: {problem}")


def _shown(token: bytes) -> str:
    return f"'{brief(token.decode(errors='replace'), 40)}'"


def _complaint(name: bytes, field: _Field | None, token: bytes) -> str:
    if not token:
        return _UNCLOSED
    if len(token) == 1 and token in _QUOTES:
        return "this string has no closing quote"
    if field and field.message:
        return f"expected {{ after {_shown(name)}, not {_shown(token)}"
    if field and not field.encode and token[0] not in _QUOTES:
        return f"{_shown(name)} takes a quoted string, not {_shown(token)}"
    return f"{_shown(token)} is not a valid value for {_shown(name)}"
