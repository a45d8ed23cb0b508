"""The network on an NVIDIA GPU. Only `choice` may be imported where CuPy is missing."""
