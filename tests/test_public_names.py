"""The names that users may rely on. A name is added here when it is released, and never taken out."""

import importlib

import pytest

import tfinspect

MODULES = {
    "tfinspect": """
        Consumer DType Error LimitError Model Operation Output ReadError RunError Tensor UsageError concat devices load
        stack __version__ Box Arrow Change Constant Controls Cost Device Feature Feed FeedOptions FeedText Finding
        Function FunctionRef Info Listener Mismatch MissingFeedsError Neighbour OutputShape Port Ports Profile
        RunOptions ScopeSize Selection Sketch Stats Trace TypeCount Value Weight listening
        Layer LayerRow Summary OperationList LayerList ValueList TraceList CostList ChangeList Extracted
        Conversion Fall Pair UnsafeLayerError CacheEntry cache_entries cache_folder cache_limit clear_cache
    """,
    "tfinspect.cli": "main run",
    "tfinspect.errors": "Error LimitError MissingFeedsError OutOfRangeError ReadError RunError UsageError",
    "tfinspect.model": "Body Call Consumer Edge Graph Layout Operation Output Wiring",
    "tfinspect.repl": "execute start",
    "tfinspect.workspace": "Model Running devices load",
}
MEMBERS = {
    "Model": """
        check close constant diff eval expect first_bad infer io kind op operations output profile run signature
        signatures tags tensor trace weight_value weights cd consumers controls draw feed feeds functions info let ls
        parameters path producers read_weights save_values shapes show tree types unfeed use_device summary layer layers
        layer_of extract freeze
    """,
    "Operation": """
        attrs control_inputs control_outputs device exists input input_list_length input_type inputs name node
        num_inputs num_outputs output output_list output_list_length output_type outputs registered type
    """,
    "Output": "consumers dtype exists index name op shape",
    "Tensor": """
        abs add argmax cast clone div dtype matmul max mean min mul name pow reshape sample_shape shape softmax sqrt
        square sub sum transpose
    """,
}


@pytest.mark.parametrize("module", MODULES)
def test_no_name_has_left_a_module(module):
    assert [name for name in MODULES[module].split() if not hasattr(importlib.import_module(module), name)] == []


@pytest.mark.parametrize("kind", MEMBERS)
def test_no_member_has_left_a_class(kind):
    assert [name for name in MEMBERS[kind].split() if not hasattr(getattr(tfinspect, kind), name)] == []
