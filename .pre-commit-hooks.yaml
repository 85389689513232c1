- id: tfinspect-check
  name: tfinspect check
  description: Check that TensorFlow models are sound and safe.
  entry: tfinspect check --changed
  language: python
  # A name such as Player.cs.meta, with another suffix before .meta, is no MetaGraph. --changed sorts out the rest.
  files: |
    (?x)(^|/)(
      saved_model\.pb(txt)?
      | (variables|assets)/.+
      | [^/]+\.(keras|h5|tflite)
      | [^/]*(frozen|graph)[^/]*\.pb(txt)?
      | (?![^/]*\.(?!ckpt|chkp|cpkt|checkpoint|model|tf|v\d)[A-Za-z][A-Za-z0-9]*\.meta$)[^/]+\.meta
      | [^/]+\.(index|data-\d{5}-of-\d{5})
    )$
  require_serial: true
