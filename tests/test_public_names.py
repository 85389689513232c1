"""The Python names that users may rely on are exactly those that the docs show."""

import re

import pytest
from graphs import ROOT

import tfinspect

DOCS = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md")
NAMES = """
    load devices listening concat stack cache_entries clear_cache Model Operation Output Consumer Tensor DType FeedText
    Error UsageError MissingFeedsError ReadError LimitError UnsafeLayerError RunError Listener Interrupted Score
    CacheEntry Change Controls Conversion Cost Device Extracted Feed Finding Function Info Layer LayerRow Mismatch
    Neighbour OutputShape Pair Port Ports Profile ScopeSize Sketch Stats Summary Trace TypeCount Value Weight
    ChangeList CostList LayerList OperationList TraceList ValueList
"""
MEMBERS = {
    "Model": """
        info io types functions summary layers layer layer_of ls show shapes infer tree draw weights weight_value
        read_weights consumers producers path controls eval run trace first_bad profile save_values expect check diff
        extract feed unfeed feeds let cd use_device read_feeds changed_by describe_weights interrupt kind tags
        signatures signature parameters operations op output close tensor constant
    """,
    "Operation": """
        name type device attrs registered control_inputs control_outputs num_inputs inputs input input_type
        input_list_length num_outputs outputs output output_type output_shapes output_list_length output_list
    """,
    "Output": "op index name dtype shape consumers exists",
    "Tensor": """
        abs add argmax cast clone div dtype matmul max mean min mul pow reshape sample_shape shape softmax sqrt
        square sub sum transpose
    """,
}


def unshown(names):
    return [name for name in names.split() if not re.search(rf"[`. ]{name}\b", DOCS)]


def test_the_package_has_these_names_and_no_others():
    assert (sorted(NAMES.split()), unshown(NAMES)) == (tfinspect.__all__, [])
    assert all(getattr(tfinspect, name) for name in tfinspect.__all__)


@pytest.mark.parametrize("kind", MEMBERS)
def test_no_member_has_left_a_class(kind):
    assert [name for name in MEMBERS[kind].split() if not hasattr(getattr(tfinspect, kind), name)] == []
    assert unshown(MEMBERS[kind]) == []
