"""Takes a GraphDef, a MetaGraph or a SavedModel file, and gives its graph, functions and signatures.

Start at `stored.StoredModel`, which is what the rest of tfinspect holds. `graph_file` reads the file, `meta_graph`
what surrounds the graph, and `bodies` its ops and edges.
"""
