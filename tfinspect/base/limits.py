"""Bounds on what a file can make tfinspect do. docs/safety.md lists them for users."""

DECOMPRESSED_BYTES = 2 << 30  # of a gzipped graph file
UNPACKED_BYTES = 64 << 30  # of all that an archive holds
UNPACKED_RATIO = 100  # times the archive's size, which real weights never reach
UNPACKED_FREELY = 1 << 30  # bytes up to which the ratio is not checked
ARCHIVE_MEMBERS = 20_000
ARCHIVE_DEPTH = 64  # folders within folders
KERAS_WEIGHTS_RATIO = 4  # weights that a Keras file's layers may declare, per stored one: some layers build twice
KERAS_WEIGHTS_FREELY = 1 << 24  # weights allowed on top of that
KERAS_MEMORY_RATIO = 8  # bytes that its export may allocate, per byte of stored weights
KERAS_MEMORY_FREELY = 2 << 30  # bytes allowed on top of that
READING_SECONDS = 1800  # for Keras to export a file, or jaxlib or onnx to read one
CACHE_BYTES = 20 * 10**9  # unless the user sets another size
TEXT_BYTES = 1 << 30  # of a graph in text format
GRAPH_BYTES = (2 << 30) - (1 << 20)  # of a GraphDef that is written: protobuf's limit, less room for what is around it
STORED_OPS = 2_000_000  # in one file
EXPANDED_OPS = 1_000_000  # once every call is replaced by its body
CALL_DEPTH = 100  # calls within calls
MESSAGE_DEPTH = 100  # protobuf messages within messages
UNSTORED_CONSTANT_BYTES = 1 << 30  # of a constant whose file gives a few values to repeat
GENERATED_FEED_BYTES = 8 << 30  # of zeros, ones or random values for one input
EXPRESSION_DEPTH = 100  # operations within operations
