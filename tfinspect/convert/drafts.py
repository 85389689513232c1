"""Opening the files that this package makes, and writing one to its place once it is verified."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tfinspect.backends import registry
from tfinspect.backends.options import LoadOptions
from tfinspect.base import files
from tfinspect.extract.plan import Extracted, Plan
from tfinspect.run.opened import Opened


@contextmanager
def open_file(path: str | Path, options: LoadOptions) -> Iterator[Opened]:
    own = LoadOptions(op_libraries=options.op_libraries, verbose=options.verbose)
    with closing(registry.open_model(path, own, is_second=True)[0]) as backend:
        yield Opened(backend)


def write_verified(
    content: bytes, plan: Plan, options: LoadOptions, verify: Callable[[Opened], tuple[bool, str]]
) -> Extracted:
    """`verify` gets the draft, and raises to refuse it. It gives whether that is proof, and the nearness in words."""
    with tempfile.TemporaryDirectory(prefix="tfinspect-") as folder:
        (draft := Path(folder, f"draft{plan.suffix}")).write_bytes(content)
        with open_file(draft, options) as result:
            outcome = verify(result) if plan.verify else (False, "")
            facts = Extracted(plan.path, result.ports(), result.stored.op_counts().total(), len(content), *outcome)
    with files.write_whole(plan.path) as file:
        file.write(content)
    return facts
