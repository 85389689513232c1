"""Reading a GraphDef, MetaGraph or SavedModel file into its graph, functions and signatures.

Start at `stored.TensorFlowModel`. `graph_file` reads the file, with `text_format` for text, and `meta_graph` what
surrounds the graph. `bodies`, `module_bodies` and `library` give the ops, `layouts` their dtypes and `attrs` their
attributes. `guesses` finds inputs and outputs without a signature. `strict_text` finds text that TensorFlow rejects.
"""
