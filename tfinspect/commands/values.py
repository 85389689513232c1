"""The `eval` command."""

from typing import Annotated

from tfinspect.backends.options import DataOptions, RunOptions
from tfinspect.base import notes
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Feeds, Tolerances, as_sources, as_typed, file_option, name_argument
from tfinspect.commands.views import Full, Labels, PictureAxes, Top, View
from tfinspect.feeds.labels import read_labels
from tfinspect.render.axes import check_axes, parse_axes
from tfinspect.render.report import Report

Expressions = Annotated[
    tuple[str, ...], name_argument("EXPR", "A name or an expression. Default: the outputs that io shows.")
]


@command(
    "eval MODEL --fill random",
    "eval MODEL conv1/Relu -f image=@digit.png --view heatmap",
    "eval MODEL 'probabilities.argmax()' -f image=@digit.png",
    columns="name, dtype, shape, value (as JSON), iterations (as JSON, inside a loop or branch), key; with --data "
    "also sample",
)
def eval_(
    context: Context,
    expressions: Expressions,
    feeds: Feeds,
    how: RunOptions,
    sampled: DataOptions,
    tolerances: Tolerances,
    full: Full,
    view: View = None,
    axes: PictureAxes = None,
    labels: Labels = None,
    top: Top = 5,
    save: Annotated[
        str | None, file_option("--save", "FILE", "Write the results as .npy or .npz, or a picture as .png.")
    ] = None,
    every_iteration: Annotated[
        bool, Option("--every-iteration", help="With --save: keep each iteration of a loop, not only the last.")
    ] = False,
    expect: Annotated[
        str | None, file_option("--expect", "FILE", "Exit 1 unless the results match an earlier --save.")
    ] = None,
) -> Report:
    """The values of outputs and expressions, inside loops too."""
    model, names = context.model, read_labels(labels) if labels else ()
    is_picture = bool(save and save.lower().endswith(".png"))
    if every_iteration and (is_picture or not save):
        raise UsageError("--every-iteration writes arrays. Add --save FILE.npz, or --save FILE.npy to stack them.")
    if axes is not None and (labels or view in ("hist", "topk")):
        raise UsageError("--axes lays out a picture. Use it alone, or with --view heatmap or --view image.")
    chosen = () if axes is None else parse_axes(axes)
    if save:
        total = len(expressions or model.io(infer=False).outputs)
        model.writable(save, None if is_picture else total)
        if is_picture:
            _refuse_several_pictures(total)
    from tfinspect.render.reports.values import Look, Values

    values = context.so_far(lambda: model.run(expressions or None, as_typed(feeds), **as_sources(sampled), **how))
    save, expect = (None, None) if context.is_partial else (save, expect)
    lengths = [value.array.shape[-1] for value in values if value.array is not None and value.array.ndim]
    if labels and len(names) not in lengths:
        has = (
            f"the results have {some(map(str, dict.fromkeys(lengths)))} classes" if lengths else "no result has classes"
        )
        raise UsageError(f"{labels} has {count(len(names), 'label')}, but {has}. Give one label for each class.")
    if not labels and view == "topk" and any(value.labels for value in values):
        notes.note("The labels are those of the model's metadata.")
    for value in values if chosen else ():
        if value.array is not None:
            check_axes(chosen, value.key or value.name, value.array.shape)
    implied = "topk" if labels else "heatmap" if chosen and not is_picture else None
    report = Values(values, Look(view or implied, full, names, top, chosen))
    for name, detail in model.expect(expect, values, **tolerances, complete=not expressions) if expect else ():
        notes.note(f"{name} does not match {expect}: {detail}.")
        report.status = 1
    if save and is_picture:
        from tfinspect.render.pictures import save_picture

        _refuse_several_pictures(len(values))  # a layer or a glob may have given several
        save_picture(values[0].array, view, save, chosen)
    elif save:
        model.save_values(save, values, every_iteration=every_iteration)
    return report


def _refuse_several_pictures(total: int) -> None:
    if total != 1:
        raise UsageError(f"A picture shows one tensor, and there are {total}. Name one.")
