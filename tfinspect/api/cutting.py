"""`extract`: the outputs and inputs that a caller names, each perhaps with a new name, and the writer that fits."""

import re
from collections.abc import Mapping
from pathlib import Path

from tfinspect.api.resolver import Name, Renamed, Resolver, as_list
from tfinspect.backends.options import LoadOptions
from tfinspect.base import files
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.compare.sampled import Gates
from tfinspect.convert.conversion import Proof, Target, convert
from tfinspect.extract.plan import Extracted, Plan, Wanted
from tfinspect.run.opened import Opened


def write(opened: Opened, plan: Plan, target: Target, proof: Proof, options: LoadOptions) -> Extracted:
    if proof.data is None and (proof.truth is not None or proof.labels or proof.gates != Gates()):
        raise UsageError(f"A truth and the gates on it are for samples. Add {spelled().name('data')}.")
    _refuse_destination(opened, plan, options)
    is_cut = opened.stored.kind == "tflite" and plan.suffix == ".tflite"
    if plan.suffix in (".tflite", ".onnx") and not is_cut:
        return convert(opened, plan, target, proof, options)
    if target != Target() or proof.data or proof != Proof():
        advice = "A TFLite file is only cut, so give its original" if is_cut else "Write a .tflite or an .onnx file"
        raise UsageError(f"Quantization, samples and gates are for a conversion. {advice}, or leave them out.")
    if is_cut:
        from tfinspect.convert.lite_cut import cut

        return cut(opened, plan, options)
    from tfinspect.extract import extraction  # it needs TensorFlow, which cutting a TFLite file does not

    return extraction.write(opened, plan).facts


def _refuse_destination(opened: Opened, plan: Plan, options: LoadOptions) -> None:
    """Raise now if the result could not go to its path, so that no work is done for it."""
    path = plan.path
    if plan.suffix in (".keras", ".h5", ".hdf5", ".json"):
        raise UsageError(
            f"extract writes no {plan.suffix} file. End the name in .pb, .pbtxt, .tflite or .onnx, or give a folder's "
            "name for a SavedModel."
        )
    files.refuse_overwrite(path, [*opened.stored.parts, *map(Path, options.op_libraries)])
    files.refuse_model_folder(path)
    target = files.real_path(path)
    if plan.is_graph or plan.suffix in (".tflite", ".onnx"):
        files.check_writable(path)
    elif target.exists() and not (target.is_dir() and not any(target.iterdir())):
        what = "is a folder that is not empty" if target.is_dir() else "is a file"
        raise UsageError(
            f"{path} {what}, and a SavedModel replaces nothing. Choose a new folder, or for a frozen graph a name "
            "that ends in .pb."
        )
    else:
        files.check_writable(target.with_name(f"{target.name}.part"))


def wanted_outputs(names: Resolver, given: Renamed) -> list[Wanted]:
    return list(dict.fromkeys(each for pair in _pairs(given) for each in _wanted(names, *pair)))


def wanted_inputs(names: Resolver, given: Renamed) -> list[Wanted]:
    return [Wanted(names.input(name), new, _alias(names, name)) for new, name in _pairs(given)]


def _wanted(names: Resolver, new: str | None, name: Name) -> list[Wanted]:
    outputs = names.fetched(name)
    if len(outputs) > 1 and new:
        raise UsageError(f"{brief(str(name))} gives {len(outputs)} outputs, and {new} can name one. Name each.")
    alias = _alias(names, name) if len(outputs) == 1 else None
    if not (new or alias) and names.opened.is_added(outputs[0].name):
        raise UsageError(f"The result of an expression needs a name. Write NEW={brief(str(name))}")
    return [Wanted(output, new, alias) for output in outputs]


def _alias(names: Resolver, name: Name) -> str | None:
    """The name itself, if it is one from `let`."""
    return name if isinstance(name, str) and name in names.named_tensors else None


def _pairs(given: Renamed) -> list[tuple[str | None, Name]]:
    """Each name with its new one. An = after a bracket, or in a comparison, belongs to an expression."""
    if isinstance(given, Mapping):
        return [(str(new), name) for new, name in given.items()]
    found: list[tuple[str | None, Name]] = []
    for name in [] if given is None else as_list(given):
        match = re.fullmatch(r"([^=()\[\]<>!]*)=([^=].*)", name, re.S) if isinstance(name, str) else None
        found.append((match[1].strip(), match[2].strip()) if match else (None, name))
    return found
