"""Answer one question of `Module`. A failure ends the process, with its cause as the last line on stderr."""

import pickle
import re
import sys

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

from tfinspect.formats.stablehlo.child import editing, reading

_VERSION = re.compile(rb"StableHLO_v(\d+\.\d+\.\d+)")  # in the header of the bytecode
_SHOWN_ELEMENTS = 16


def main() -> None:
    question, content, details = pickle.load(sys.stdin.buffer)
    version = _VERSION.findall(content[:64])[0].decode()
    if stablehlo.get_smaller_version(version, stablehlo.get_current_version()) != version:
        sys.exit(f"StableHLO {version} is too new")
    answer: object
    with ir.Context() as context, ir.Location.unknown():
        for dialect in (stablehlo, chlo, sdy):
            dialect.register_dialect(context)
        module = stablehlo.deserialize_portable_artifact(context, content)
        if question == "functions":
            answer = reading.read_functions(module)
        elif question == "text":
            answer = module.operation.get_asm(large_elements_limit=_SHOWN_ELEMENTS)
        elif question == "shapes":
            answer = editing.refined_shapes(module, *details)
        else:
            editing.add_results(module, *details)
            answer = stablehlo.serialize_portable_artifact(module, version, True)  # True keeps Shardy's ops
    pickle.dump(answer, sys.stdout.buffer)
