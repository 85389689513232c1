"""Changes to a Keras configuration that leave what the model computes as it is, and let it load here."""

import re

_OF_TENSORFLOW = re.compile(r"tensorflow(\.python\.ops\.init_ops(_v2)?|(\.compat\.v1)?(\.initializers)?)")
_FOR_CPU = {"CuDNNLSTM": ("LSTM", {}), "CuDNNGRU": ("GRU", {"reset_after": True})}  # Keras converts their weights


def repaired(stored: dict[str, object]) -> dict[str, object]:
    """One object of a configuration. It suits the `object_hook` of `json.loads`."""
    for key, value in stored.items():  # the stored weights replace what an initialiser gives
        if (
            key.endswith("initializer")
            and isinstance(value, dict)
            and _OF_TENSORFLOW.fullmatch(str(value.get("module")))
        ):
            stored[key] = "zeros"
    if isinstance(settings := stored.get("config"), dict) and (plain := _FOR_CPU.get(str(stored.get("class_name")))):
        return {**stored, "class_name": plain[0], "config": {**settings, "recurrent_activation": "sigmoid", **plain[1]}}
    return stored
