"""TensorFlow's message classes, in a private pool: a program may import the real TensorFlow beside them.

`protos.GraphDef` is the class of `tensorflow.GraphDef`, and so on.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pool, message_factory

from tfinspect.formats.definitions import cache


@functools.cache
def pool() -> Any:
    made: Any = descriptor_pool.DescriptorPool()
    for descriptor in cache.extract().descriptors:
        made.AddSerializedFile(descriptor)
    return made


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    made = globals()[name] = message_factory.GetMessageClass(pool().FindMessageTypeByName(f"tensorflow.{name}"))
    return made
