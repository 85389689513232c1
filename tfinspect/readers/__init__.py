"""Files to model. Nothing here starts TensorFlow."""
