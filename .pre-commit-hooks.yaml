- id: tfinspect-check
  name: tfinspect check
  description: Check that TensorFlow models are sound and safe.
  entry: tfinspect check --changed
  language: python
  # It takes every changed file: content decides which of them are models, or parts of one.
  require_serial: true
