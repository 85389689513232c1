"""From typed words to commands: parsing, help and completion, for the command line and the REPL alike."""
