"""The REPL's prompt: completion, highlighting, history and the toolbar."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from tfinspect.base.errors import Error
from tfinspect.base.text import printable, some
from tfinspect.commands.context import Context
from tfinspect.shell import catalogue, complete, words

WORDS = (*catalogue.HOMES, "help", "quit")
_ACCEPTED = (*WORDS, *catalogue.ALIASES, "exit")
_TOKENS = re.compile(
    r"""(?P<command>^\s*\w+)|(?P<name>`[^`]*`?)|(?P<string>"[^"]*"?|'[^']*'?|@\S+)|(?P<flag>(?<=\s)--?[a-z][\w-]*)"""
    r"|(?P<number>(?<![\w/:])-?\d[\d.e]*)|(?P<method>(?<=\.)\w+(?=\())|(?P<plain>[\w/:]+|.)"
)
_STYLE = Style.from_dict(
    {
        "command": "bold",
        "unknown": "ansired",
        "name": "ansicyan",
        "string": "ansigreen",
        "flag": "ansiblue",
        "number": "ansiyellow",
        "method": "ansimagenta",
        "prompt": "ansicyan bold",
        "bottom-toolbar": "noreverse bg:#444444 #eeeeee",
    }
)


class LineCompleter(Completer):
    def __init__(self, context: Context) -> None:
        self.words = complete.Completer(context)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        before = words.split(line, partial=True)
        last = before.pop() if before and before[-1].end == len(line) else words.Word("", len(line), len(line))
        texts, typed = [word.text for word in before], last.text
        if not typed and not complete_event.completion_requested:
            return
        with suppress(Error):
            if not texts or texts == ["help"]:
                found = complete.starting(complete.commands(WORDS), typed)
            else:
                wanted = complete.expected(catalogue.find(texts[0]), texts[1:], typed, in_repl=True)
                found = self.words.offer(wanted, typed)
            for each in found:
                text = each.text if last.quoted else each.text.replace(" ", "\\ ")
                shown = each.text if len(each.text) <= 52 else "…" + each.text[-51:]
                length = len(typed) - each.start + line.count("\\ ", last.start)
                yield Completion(text, -length, display=shown, display_meta=each.about)


class _Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        def style(match: "re.Match[str]") -> str:
            known = match.lastgroup != "command" or any(word.startswith(match[0].strip()) for word in _ACCEPTED)
            return f"class:{match.lastgroup if known else 'unknown'}"

        return lambda number: [(style(match), match[0]) for match in _TOKENS.finditer(document.lines[number])]


class _History(FileHistory):
    """History that is only kept in memory when its file cannot be used."""

    def load_history_strings(self) -> Iterable[str]:
        try:
            return list(super().load_history_strings())
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            Path(os.fsdecode(self.filename)).parent.mkdir(parents=True, exist_ok=True)
            super().store_string(string)


def new_session(context: Context) -> "PromptSession[str]":
    def message() -> StyleAndTextTuples:
        model = Path(os.path.abspath(context.paths[0])).name
        scope = context.model.scope.rpartition("/")[2]
        return [("class:prompt", printable(model[-24:] + (f":{scope[-24:]}" if scope else "")) + "> ")]

    def toolbar() -> str:
        model = context.model
        fed = some((feed.name[-20:] for feed in model.feeds()), 2) or "none"
        scope = model.scope if len(model.scope) < 24 else "…" + model.scope[-23:]
        return printable(f" {model.signature or 'no signature'} │ device {model.device} │ in {scope}/ │ feeds: {fed}")

    completer = LineCompleter(context)
    completer.words.index  # noqa: B018 - built before the first key press
    return PromptSession(
        message,
        history=_History(platformdirs.user_state_path("tfinspect") / "history"),
        auto_suggest=AutoSuggestFromHistory(),
        completer=completer,
        lexer=_Highlighter(),
        style=_STYLE,
        bottom_toolbar=toolbar,
    )
