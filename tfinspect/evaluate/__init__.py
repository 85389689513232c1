"""Running a model: prune it, gate it, rebuild it for TensorFlow, fill its state, and fetch."""
