"""The real class of a layer, where the model came from a Keras file."""

import re
from collections.abc import Collection

from tfinspect.formats.reader import LayerClasses


def class_of(path: str, classes: LayerClasses, top_scopes: Collection[str]) -> str | None:
    """None where it is in doubt: TensorFlow numbers a scope that is opened again, so `a_1` may be the layer `a`."""
    found = None
    is_exact = all(scope.partition("@")[0] in classes for scope in top_scopes)
    for scope in re.sub(r"@\d+", "", path).split("/"):
        names = [scope] if is_exact and scope in classes else [scope, re.sub(r"_\d+$", "", scope)]
        fitting = [classes[name] for name in names if name in classes]
        if len({kind for kind, _ in fitting}) != 1:
            return None
        (found, classes), is_exact = fitting[0], False
    return found
