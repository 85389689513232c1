"""Finding text that `text_format` accepts, but protobuf's C++ parser, which TensorFlow uses, rejects."""

import re

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.reader.graph_file import KINDS, ModelFile
from tfinspect.base import files, notes
from tfinspect.base.text import brief
from tfinspect.formats.content import content_of
from tfinspect.formats.wire import Data

_MESSAGES = {kind: message for message, kind in KINDS.items()}

_TOKEN = re.compile(
    rb"""\s*(?:#[^\n]*\s*)*([\w.+/-]+|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|.|\Z)"""
)
_INTEGER = re.compile(rb"-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9]\d*)")
_REAL = re.compile(rb"-?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?f?|inf(inity)?|nan)", re.IGNORECASE)
_ZERO = re.compile(rb"""0+|0x0+|0*\.0*|""|''|false|False|f""")
_CLOSERS = {b"{": b"}", b"<": b">"}
_QUOTES = (b'"', b"'")


def text_fault(file: ModelFile) -> str | None:
    """Where and why TensorFlow's parser stops. It reads the file again, so that opening one need not be strict."""
    if not file.encoding.startswith("text"):
        return None
    if not file.path.is_file():
        notes.note(f"{file.path} can be read only once, so its text was not checked. Save it to a file for that.")
        return None
    text, _ = content_of(file.path)
    if files.as_utf8(head := text[:4]) != head:
        return "line 1: it has a byte-order mark or wide characters, and must be plain UTF-8"
    return _first_fault(text, getattr(protos, _MESSAGES[file.kind]).DESCRIPTOR)


def _first_fault(text: Data, descriptor: Descriptor) -> str | None:
    """Where and why the C++ parser stops in a text that `text_format.Parser` accepts. None if it does not."""
    walk = _Walk(text)
    try:
        walk.message(descriptor, b"")
    except _RejectedError as error:
        problem, offset = error.args
        line = 1 + sum(1 for _ in re.compile(rb"\n").finditer(text, 0, offset))
        return f"line {line}: {problem}"
    return None


class _RejectedError(Exception):
    pass


class _Walk:
    def __init__(self, text: Data) -> None:
        self._matches = _TOKEN.finditer(text)
        self._token, self._offset = b"", 0
        self._advance()

    def message(self, descriptor: Descriptor, closer: bytes) -> None:
        given: dict[str, str] = {}  # for each singular field or oneof that has a value: the field that gave it
        while not self._take(closer):
            if descriptor.full_name == "google.protobuf.Any" and self._take(b"["):
                self._skip_field()  # whether its type is known depends on the program that loads the graph
            else:
                self._field(descriptor, given)
            self._take(b",") or self._take(b";")

    def _field(self, descriptor: Descriptor, given: dict[str, str]) -> None:
        name = self._token.decode(errors="replace")
        field = descriptor.fields_by_name.get(name)
        if field is None:
            if not name.isidentifier():
                raise self._rejected(f"'{brief(name, 40)}' stands where a field name must")
            if not _is_reserved(descriptor, name):
                raise self._rejected(f"{descriptor.name} has no field '{brief(name, 40)}'")
            self._skip_field()
            return
        slot = field.containing_oneof.name if field.containing_oneof else name
        if slot in given:
            clash = "twice" if given[slot] == name else f"beside '{given[slot]}', and only one of the two may be"
            raise self._rejected(f"'{name}' is given {clash}")
        self._advance()
        if not self._take(b":") and not field.message_type:
            raise self._rejected(f"a colon must follow '{name}'")
        if not _is_repeated(field):
            if field.has_presence or not self._is_default(field):
                given[slot] = name
            self._value(field)
        elif self._take(b"["):
            self._list(field)
        else:
            self._value(field)

    def _list(self, field: FieldDescriptor) -> None:
        if self._take(b"]"):
            return
        self._value(field)
        while not self._take(b"]"):
            if not self._take(b","):
                raise self._rejected(f"the list of '{field.name}' lacks a comma")
            self._value(field)

    def _value(self, field: FieldDescriptor) -> None:
        token = self._token
        if not _suits(token, field):
            raise self._rejected(f"'{field.name}' cannot take '{brief(token.decode(errors='replace'), 40)}'")
        self._advance()
        if field.message_type:
            self.message(field.message_type, _CLOSERS[token])
        while token.startswith(_QUOTES) and self._token.startswith(_QUOTES):
            self._advance()

    def _is_default(self, field: FieldDescriptor) -> bool:
        """Whether the next value is zero or empty. The parser cannot tell that from a field that was never given."""
        is_first_enum_value = field.enum_type and field.enum_type.values[0].name.encode() == self._token
        return bool(_ZERO.fullmatch(self._token) or is_first_enum_value)

    def _skip_field(self) -> None:
        """Step over a name and its value."""
        self._advance()
        self._take(b"]")
        self._take(b":")
        depth = 0
        while self._token:
            depth += (self._token in (b"{", b"<", b"[")) - (self._token in (b"}", b">", b"]"))
            self._advance()
            if depth <= 0 and not self._token.startswith(_QUOTES):
                return

    def _take(self, token: bytes) -> bool:
        found = self._token == token
        if found:
            self._advance()
        return found

    def _advance(self) -> None:
        match = next(self._matches, None)
        self._token, self._offset = (match[1], match.start(1)) if match else (b"", self._offset)

    def _rejected(self, problem: str) -> _RejectedError:
        return _RejectedError(problem, self._offset)


def _suits(token: bytes, field: FieldDescriptor) -> bool:
    """Whether a value of the field may start with this token."""
    if field.message_type:
        return token in _CLOSERS
    if field.cpp_type == field.CPPTYPE_STRING:
        return token.startswith(_QUOTES)
    if field.cpp_type in (field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE):
        return bool(_REAL.fullmatch(token))
    return token[:1].isalpha() or bool(_INTEGER.fullmatch(token))


def _is_repeated(field: FieldDescriptor) -> bool:
    """Protobuf 6 replaced `label` with `is_repeated`."""
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return getattr(field, "label", None) == field.LABEL_REPEATED


def _is_reserved(descriptor: Descriptor, name: str) -> bool:
    """Whether a name is that of a reserved field, which the parser skips."""
    from google.protobuf.descriptor_pb2 import DescriptorProto

    described = DescriptorProto()
    descriptor.CopyToProto(described)
    return name in described.reserved_name
