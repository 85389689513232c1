"""What the installed TensorFlow defines, without loading it: message classes and op definitions."""
