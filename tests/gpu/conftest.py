"""These tests need a GPU, or the emulation that test_gpu_absent.py runs them in."""

from flawline.devices import UnavailableError, describe_gpu

try:
    describe_gpu(0)
except UnavailableError:
    collect_ignore_glob = ["test_*.py"]
