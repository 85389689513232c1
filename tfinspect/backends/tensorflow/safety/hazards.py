"""Unsafe ops: the op types and StableHLO custom calls that touch files, the network or the process, or run code."""

import re

from tfinspect.graph.calls import constant_strings
from tfinspect.graph.modules import MODULE
from tfinspect.graph.traits import RESTORES
from tfinspect.model import Operation

_GROUPS = {
    "reads files": """
        ReadFile MatchingFiles MatchingFilesDataset ExperimentalMatchingFilesDataset ImmutableConst
        Restore RestoreSlice RestoreV2 DTensorRestoreV2 LoadAndRemapMatrix GenerateVocabRemapping
        InitializeTableFromTextFile InitializeTableFromTextFileV2 FixedUnigramCandidateSampler Skipgram RecordInput
        WholeFileReader WholeFileReaderV2 TextLineReader TextLineReaderV2 TFRecordReader TFRecordReaderV2
        FixedLengthRecordReader FixedLengthRecordReaderV2 LMDBReader
        ReaderRead ReaderReadV2 ReaderReadUpTo ReaderReadUpToV2
        TextLineDataset TFRecordDataset TFRecordDatasetV2 FixedLengthRecordDataset FixedLengthRecordDatasetV2
        CSVDataset CSVDatasetV2 ExperimentalCSVDataset LMDBDataset ExperimentalLMDBDataset
        LoadDataset SnapshotDatasetReader SnapshotChunkDataset ListSnapshotChunksDataset
        DecodeProtoV2 EncodeProto InitializeTRTResource
    """,
    "writes files": """
        WriteFile Save SaveSlices SaveV2 MergeV2Checkpoints PrintV2 DumpTensor CalibrationStatisticsSaver
        CacheDataset CacheDatasetV2 SaveDataset SaveDatasetV2 SnapshotDataset SnapshotDatasetV2
        DatasetToTFRecord ExperimentalDatasetToTFRecord SqlDataset ExperimentalSqlDataset
        CreateSummaryFileWriter CreateSummaryDbWriter FlushSummaryWriter CloseSummaryWriter ImportEvent
        WriteSummary WriteScalarSummary WriteHistogramSummary WriteImageSummary WriteAudioSummary
        WriteGraphSummary WriteRawProtoSummary StoreMinibatchStatisticsInFdo SerializeTRTResource
    """,
    "sends tensors to files or the network": """
        DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount DebugNumericSummary Copy CopyHost
    """,
    "uses the network": """
        Rpc TryRpc RpcClient RpcCall RpcServer RpcServerRegister RpcServerStart RemoteCall
        Send Recv _Send _Recv _HostSend _HostRecv
        DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4
        RegisterDataset RegisterDatasetV2 DistributedSave
    """,
    "can end or reconfigure the process": "Abort WorkerHeartbeat FileSystemSetConfiguration",
    "calls Python code": "PyFunc PyFuncStateless EagerPyFunc",
    "runs code that is hidden in its data": """
        DatasetFromGraph DeserializeIterator MlirPassthroughOp XlaCustomCall XlaCustomCallV2
    """,
}
EFFECTS = {type: effect for effect, types in _GROUPS.items() for type in types.split()}

SAVER_OPS = RESTORES | {"Save", "SaveSlices", "SaveV2", "MergeV2Checkpoints"}
PYTHON_OPS = frozenset(_GROUPS["calls Python code"].split())
TABLE_FILES = frozenset(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"))

# The ops through which a model may read its own files, and the input that holds the path.
PATH_INPUTS = {
    **dict.fromkeys(RESTORES | {"ReadFile", "TextLineDataset", "TFRecordDataset", "TFRecordDatasetV2"}, 0),
    **dict.fromkeys(TABLE_FILES, 1),
}

# The custom calls of StableHLO modules.
_JAXLIB_TARGETS = re.compile(r"(lapack|blas|(cu|hip)(solver|blas|sparse)?)_\w+")
_KNOWN_TARGETS = re.compile(
    r"(stablehlo|mhlo|chlo|xla\.sdy)\.\w+|shape_assertion|tf\.call_tf_function"
    r"|Sharding|SPMDFullToShardShape|SPMDShardToFullShape|annotate_device_placement|LayoutConstraint|AllocateBuffer"
    r"|Eigh|Qr|ProductOfElementaryHouseholderReflectors|LuDecomposition|ApproxTopK|TopK"
)
_PYTHON = re.compile(rb"xla_(ffi_)?(partitioned_|buffer_)?python_[cg]pu_callback")
_ANY_KERNEL = b"GenericTfCallback"  # it runs the TensorFlow op that its configuration names
_BYTECODE = b"ML\xefR"


def effect(op: Operation) -> str | None:
    """What the op does outside the graph, in words that follow its name, or None if nothing."""
    if op.type == MODULE and (hidden := _module_effect(op)):
        return hidden
    if op.type not in EFFECTS:
        named = [call.function for call in op.calls if call.function in EFFECTS and call.body() is None]
        return f"calls {named[0]}, which {EFFECTS[named[0]]}" if named else None
    return None if _is_harmless(op) else EFFECTS[op.type]


def is_known_target(target: str) -> bool:
    """Whether XLA itself handles this custom call. The functions of `tf.call_tf_function` are checked as usual."""
    return bool(_KNOWN_TARGETS.fullmatch(target))


def is_jaxlib_target(target: str) -> bool:
    """Whether its kernel is one of jaxlib's, as those of `jax.numpy.linalg` are."""
    return bool(_JAXLIB_TARGETS.fullmatch(target))


def _is_harmless(op: Operation) -> bool:
    """Whether this use of an unsafe type names no file or address."""
    attrs = op.attrs
    if op.type == "PrintV2":
        return attrs.get("output_stream", "stderr") in ("stdout", "stderr", "log(info)", "log(warning)", "log(error)")
    if op.type in ("Copy", "CopyHost"):
        return not attrs.get("debug_ops_spec")
    if op.type.startswith("Debug"):
        return not attrs.get("debug_urls")
    if op.type == "FixedUnigramCandidateSampler":
        return not attrs.get("vocab_file")
    if op.type in ("DecodeProtoV2", "EncodeProto"):
        source = attrs.get("descriptor_source", "local://")
        source = source.encode() if isinstance(source, str) else source
        return isinstance(source, bytes) and (source in (b"", b"local://") or source.startswith(b"bytes://"))
    if op.type.startswith("CacheDataset") and op.num_inputs > 1:
        name = op.input(1)
        return name.op.type == "Const" and constant_strings(name) in ([], [b""])
    return False


def _module_effect(op: Operation) -> str | None:
    """What an `XlaCallModule` may do outside the graph. Bytecode holds its names in full, so this needs no jaxlib."""
    content = op.attrs.get("module")
    content = content.encode() if isinstance(content, str) else content
    if not isinstance(content, bytes):
        return None
    if found := _PYTHON.search(content):
        return f"calls Python code, through the custom call {found[0].decode()}"
    if _ANY_KERNEL in content:
        return f"runs code that is hidden in its data, through the custom call {_ANY_KERNEL.decode()}"
    if not content.startswith(_BYTECODE) and b"\\" in content:
        return "holds MLIR text with escapes, which may hide a custom call"
    return None
