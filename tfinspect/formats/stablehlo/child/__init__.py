"""What runs in the child process that holds jaxlib. It takes one request on stdin, and answers on stdout.

Start at `answering`. `reading` lists a module's ops, and `editing` adds results and refines shapes.
"""
