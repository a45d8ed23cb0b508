"""Many images at once: on threads or a cluster, and into a folder of results."""
