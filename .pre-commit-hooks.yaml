- id: tfinspect-check
  name: tfinspect check
  description: Check that TensorFlow models are sound and safe.
  entry: tfinspect check
  language: python
  files: (^|/)saved_model\.pb(txt)?$|\.meta$|(frozen|graph)[^/]*\.pb(txt)?$
  require_serial: true
