"""Notes and progress. The library reports them to a `Listener`, which a front end supplies with `listening`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from tfinspect.base.text import printable


class Spelling:
    """Writes the advice in an error or a note in the syntax of the caller's front end.

    The library names a remedy by its Python keyword or method. This class writes it for Python, and the command line
    and the REPL each override it, so that advice can always be typed as it is shown.
    """

    def option(self, keyword: str, *values: str) -> str:
        """A keyword of `load` or of a method. Without a value it is a switch; several values are a list."""
        return f"{keyword}={(values[0] if len(values) == 1 else list(values)) if values else True!r}"

    def name(self, keyword: str) -> str:
        """The keyword alone, for a sentence about it."""
        return f"{keyword}="

    def off(self, keyword: str) -> str:
        """A switch that is on by default, turned off."""
        return f"{keyword}=False"

    def const(self, name: str, value: str) -> str:
        return f"const={{{name!r}: {value}}}"

    def pair(self, ours: str, theirs: str) -> str:
        return f"pair={{{ours!r}: {theirs!r}}}"

    def data(self, name: str, source: str) -> str:
        return f"data={{{name!r}: {source}}}"

    def feed(self, name: str, value: str = "VALUE") -> str:
        return f"feeds={{{name!r}: {value if value == 'VALUE' else repr(value)}}}"

    def shape(self, name: str, sizes: str) -> str:
        """`sizes` has commas between them."""
        return f"shapes={{{name!r}: [{sizes}]}}"

    def command(self, method: str, *options: str) -> str:
        """A method of `Model`, with options that are already spelled."""
        return f"{method}({', '.join(options)})"

    def extract(self, model: str, outputs: Sequence[str], inputs: Sequence[str], path: str) -> str:
        """Without outputs, the model's own are kept."""
        return f"extract({path!r}, {list(outputs) or None}, inputs={list(inputs)})"

    def json_of(self, method: str) -> str:
        return f"{method}().as_json()"

    def weights_alone(self) -> str:
        """How to list a checkpoint that has no graph."""
        return "load(PATH, weights_only=True).weights()"


class Task:
    """Work in progress. Set `fraction` when the share that is done is known."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.fraction: float | None = None


class Listener:
    """Sends notes to the `tfinspect` logger, and ignores progress. A front end overrides what it shows."""

    spelling = Spelling()  # how the advice in notes and errors is written

    def note(self, text: str) -> None:
        import logging

        logging.getLogger("tfinspect").warning(text)

    def begin(self, task: Task) -> None:
        pass

    def end(self, task: Task) -> None:
        pass


class Silent(Listener):
    """For work whose notes would only get in the way, such as completion."""

    def note(self, text: str) -> None:
        pass


_listener = ContextVar("listener", default=Listener())  # noqa: B039 - it holds no state
_wants_asides = ContextVar("wants_asides", default=True)


def note(text: str) -> None:
    """Report one line. It is escaped, so text from a model cannot begin another."""
    _listener.get().note(printable(text))


def aside(text: str) -> None:
    """A note that matters only to someone who asked for this very step, and not for a larger job that takes it."""
    if _wants_asides.get():
        note(text)


@contextmanager
def without_asides() -> Iterator[None]:
    token = _wants_asides.set(False)
    try:
        yield
    finally:
        _wants_asides.reset(token)


def spelled() -> Spelling:
    """How to write a remedy for whoever is listening, as in `spelled().option("checkpoint", "PREFIX")`."""
    return _listener.get().spelling


@contextmanager
def progress(label: str) -> Iterator[Task]:
    task, listener = Task(label), _listener.get()
    listener.begin(task)
    try:
        yield task
    finally:
        listener.end(task)


class _Rewording(Listener):
    def __init__(self, outer: Listener, change: Callable[[str], str]) -> None:
        self._outer, self._change, self.spelling = outer, change, outer.spelling

    def note(self, text: str) -> None:
        self._outer.note(self._change(text))

    def begin(self, task: Task) -> None:
        self._outer.begin(task)

    def end(self, task: Task) -> None:
        self._outer.end(task)


def reworded(change: Callable[[str], str]) -> AbstractContextManager[None]:
    """Pass the notes of this block through `change`."""
    return listening(_Rewording(_listener.get(), change))


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the notes of this block. Its errors are still spelled for whoever is listening."""
    silent = Silent()
    silent.spelling = spelled()
    with listening(silent):
        yield


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Report to `listener` inside this block. Other threads keep their own listeners."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def collected(spelling: Spelling) -> Iterator[list[str]]:
    """The notes of a block, which reach no listener. It suits a thread, which has none."""
    silent = Silent()
    silent.spelling = spelling
    with listening(silent), recorded() as heard:
        yield heard


@contextmanager
def recorded() -> Iterator[list[str]]:
    """The notes of a block, which still reach the listener."""
    heard: list[str] = []

    def hear(text: str) -> str:
        heard.append(text)
        return text

    with reworded(hear):
        yield heard
