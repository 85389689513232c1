"""The package that usually provides an op type which TensorFlow itself lacks."""

import re

_PROVIDERS = (
    (
        r"TFText>|Sentencepiece|Wordpiece|FastWordpiece|FastBert|CaseFoldUTF8|NormalizeUTF8|RegexSplitWithOffsets"
        r"|\w*TokenizeWithOffsets|ConstrainedSequence|MaxSpanningTree|SentenceFragments|RougeL|TokenizerFromLogits",
        "tensorflow-text",
    ),
    (r"Addons>", "tensorflow-addons"),
    (r"IO>|Io[A-Z]", "tensorflow-io"),
    (r"TFRA>", "tensorflow-recommenders-addons"),
    (r"Scann>", "scann"),
    (r"SimpleML", "tensorflow-decision-forests"),
    (r"Horovod", "horovod"),
    (r"Tfq", "tensorflow-quantum"),
    (r"Neuron", "tensorflow-neuron"),
    (r"(Unbounded|Create)?Range(En|De)code|Entropy(En|De)code|PmfToQuantizedCdf", "tensorflow-compression"),
    (r"DecodeProtoSparse|EquiJoin|RunLengthBefore", "struct2tensor"),
    (r"TRTEngineOp|\w*TRTResource", "a TensorFlow build with TensorRT"),
    (
        r"BucketizeWithInputBoundaries|GatherTree|Resampler|ImageProjectiveTransform$|SparseFeatureCross|FusedConv2DBiasAct"
        r"|Quantile(Accumulator|s$|Buckets)|DecisionTree|TreePredictionsV4|FertileStats|KmeansPlusPlus",
        "tf.contrib, in TensorFlow 1.15",
    ),
    (r"TFLite_", "TensorFlow Lite, and has no TensorFlow kernel"),
    (r"DetectionOutput|PriorBox|Flatten$|L2Normalize$", "OpenCV's dnn module, and has no TensorFlow kernel"),
)


def provider_of(type: str) -> str:
    """Where to get an op type, in words that follow "TYPE:" in a message."""
    package = next((package for pattern, package in _PROVIDERS if re.match(pattern, type)), None)
    return f"usually comes from {package}" if package else "a custom op; ask the model's author for its library"
