"""The command lines that give what the explorer shows."""

import shlex

from tfinspect.backends.options import DataOptions, FeedOptions, RunOptions
from tfinspect.commands.declare import group_words
from tfinspect.commands.options import Loading
from tfinspect.explorer.outline import Item
from tfinspect.explorer.runs import Result, Runs
from tfinspect.explorer.samples import Samples
from tfinspect.explorer.viewpoint import GRID, Viewpoint, index_text
from tfinspect.layers.layer import Layer
from tfinspect.model import Output


class Script:
    def __init__(self, runs: Runs, loading: Loading, samples: Samples | None = None) -> None:
        self._runs, self._model, self._samples = runs, runs.model, samples
        is_default = len(self._model.signatures) < 2 or self._model.signature == "serving_default"
        chosen = Loading(signature=None if is_default else self._model.signature)
        self._loading = list(group_words(Loading, {**loading, **chosen}))

    def of_details(self, item: Item | None) -> str:
        if self._model.kind == "checkpoint":
            return self._line("weights")
        return self._line("show", self._name(item)) if item else self._line("summary")

    def of_value(self, item: Item, output: Output, result: Result, viewpoint: Viewpoint) -> str:
        if result.weight and self._model.kind == "checkpoint":
            return self._line("weights", result.weight.name, "--stats")
        is_whole = not result.weight and len(item.outputs) == 1
        name = self._name(item) if is_whole else result.weight.name if result.weight else output.name
        options = []
        if (array := viewpoint.array_of(result.value) if result.value else None) is not None:
            (index, axes), view = viewpoint.cut_of(array), viewpoint.view_of(array)
            if index:
                name = f"`{name}`{index_text(index)}"
            else:
                axes = viewpoint.axes_of(array)
            options += ["--view", view] if view != GRID else []
            options += [f"--axes={','.join(map(str, axes))}"] if axes and view in ("heatmap", "image") else []
            options += ["--labels", viewpoint.labels_file] if viewpoint.labels_file and view == "topk" else []
            options += ["-k", str(viewpoint.top)] if view == "topk" else []
        options += ["--full"] * viewpoint.full
        return self._line("eval", name, *options) if result.weight else self._fed("eval", name, *options)

    def of_measure(self, name: str) -> str:
        if name == "parameters":
            return self.of_details(None)
        if name == "error" and self._runs.other:
            return self._fed("diff", self._runs.other.file, "--values", "--by", "layer")
        return self._fed("profile" if name == "time" else "trace", "--by", "layer")

    def of_first_bad(self) -> str:
        return self._fed("trace", "--first-bad")

    def _name(self, item: Item) -> str:
        if isinstance(item, Layer):
            is_taken = self._model.ending_in(item.name) or item.name in self._keys()
            return f"layer:{item.name}" if is_taken else item.name
        return item.name

    def _keys(self) -> list[str | None]:
        ports = self._model.io(infer=False)
        return [port.key for port in (*ports.inputs, *ports.outputs)]

    def _line(self, command: str, *words: str) -> str:
        return shlex.join(["tfinspect", command, self._model.file, *words, *self._loading])

    def _fed(self, command: str, *words: str) -> str:
        """A feed from the REPL was read with options of its own, so reproducing it takes a REPL script."""
        runs, flags, earlier = self._runs, list[str](), list[str]()
        device = RunOptions(device=self._model.device) if self._model.device != "auto" else {}
        for output, feed in runs.feeds.items():
            if self._samples and feed.source.startswith("sample "):  # no feed names it, so it is the last that runs
                given = {**self._samples.options, "limit": self._samples.number + 1}
                given["data"] = [f"{k}={v}" if k else v for k, v in self._samples.options["data"].items()]
                flags += [] if "--data" in flags else group_words(DataOptions, given)
            elif output in runs.typed or feed.options == runs.reading:
                flags += ["-f", f"{feed.name}={feed.source}"]
            else:
                options = group_words(FeedOptions, feed.options)
                earlier += ["-c", shlex.join(["feed", f"{feed.name}={feed.source}", *options])]
        flags += group_words(RunOptions, {**device, **runs.how})
        if earlier:
            return self._line("repl", *earlier, "-c", shlex.join([command, *words, *flags]))
        return self._line(command, *words, *flags)
