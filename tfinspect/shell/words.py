"""Splitting a REPL line. Unlike a shell it keeps backslashes, and keeps brackets and backticks whole."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tfinspect.base.errors import UsageError

ARROWS = (">", ">>")

_ARROW = re.compile(">>?")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COMMENT = re.compile(r"#[^\r\n]*")
_GENERATED = re.compile(r"""(["'])(zeros|ones|random|random:[-+.\deE]+)\1""")


class Word(NamedTuple):
    text: str
    start: int
    end: int
    quoted: bool = False
    negated: bool = False  # its dash is a minus sign, not the start of a flag


def split(line: str, partial: bool = False) -> list[Word]:
    """With `partial`, an unclosed quote is allowed: the line is still being typed."""
    words, at = [], 0
    while at < len(line):
        if line[at].isspace():
            at += 1
        elif comment := _COMMENT.match(line, at):
            at = comment.end()
        elif arrow := _ARROW.match(line, at):
            words.append(Word(arrow[0], at, arrow.end()))
            at = arrow.end()
        else:
            words.append(_word(line, at, partial))
            at = words[-1].end
    return words


def _word(line: str, start: int, partial: bool) -> Word:
    text, at, quoted = "", start, False
    depth = 0
    while at < len(line) and (depth or not line[at].isspace()):
        letter = line[at]
        if letter == "\\" and at + 1 < len(line):
            piece = line[at : at + 2]
            text += " " if piece == "\\ " else piece
        elif letter in "\"'`" and (letter == "`" or depth or not text or text[-1] in "=@"):
            match = re.compile(rf"{letter}(?:\\.|[^{letter}\\])*{letter}").match(line, at)
            if not match and not partial:
                raise UsageError(f"The {letter} at column {at + 1} is never closed. Add a closing {letter}.")
            piece = match[0] if match else line[at:]
            kept = depth or letter == "`" or _GENERATED.fullmatch(piece)
            text += piece if kept else piece[1 : -1 if match else None]
            quoted |= not kept
        else:
            piece = letter
            depth = depth + 1 if letter in _CLOSERS else max(depth - (letter in _CLOSERS.values()), 0)
            text += letter
        at += len(piece)
    return Word(text, start, at, quoted)


def with_signs(words: list[Word], flags: Sequence[str]) -> list[Word]:
    """Make `-x` and `-2`, which are not flags, parts of an expression: a subtraction, or else a negation."""
    found = words[:1]
    for word in words[1:]:
        is_flag = word.text in (*flags, "-h") or re.match(r"-(-|$|[fk].*[=\d]$)", word.text)
        if word.text.startswith("-") and not is_flag and not word.quoted and found[-1].text not in flags:
            if len(found) == 1 or found[-1].text[-1] in "+-*/@" or found[-2].text in flags:
                word = word._replace(negated=True)
            else:
                found.append(word._replace(text="-"))
                word = word._replace(text=word.text[1:])
        found.append(word)
    return found


def joined(words: list[Word], operators: str) -> list[str]:
    """The words' texts, with those around an operator joined into one: `x * -2`, or `x = 3`.

    One that starts with a sign is put in brackets, so that it is not taken for a flag.
    """
    texts: list[str] = []
    signed: list[bool] = []
    linked = False
    for word in words:
        is_operator = not word.quoted and word.text in ("**", *operators)
        leads = is_operator or (not word.quoted and word.text[:1] in set(operators) - set("-/"))
        if texts and (linked or leads):
            texts[-1] += word.text if operators == "=" else f" {word.text}"
        else:
            texts.append(word.text)
            signed.append(word.negated)
        linked = is_operator or (not word.quoted and word.text[-1:] in set(operators) - set("/") and word.text != "--")
    return [f"({text})" if has_sign else text for text, has_sign in zip(texts, signed, strict=True)]
