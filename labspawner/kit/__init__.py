"""What the hub mounts into each lab's pods: `lab`, and JupyterLab's extension with its server side.

The hub only reads these files. They run in the pod, on whichever Python 3 its image has.
"""
