"""The network on an NVIDIA GPU. Only `devices` may be imported where CuPy is missing."""
