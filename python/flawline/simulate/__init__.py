"""Simulated images with ground truth, for demos, tests and benchmarks."""

from .tft import TFT_DEFECTS, Planted, tft_array

__all__ = ["TFT_DEFECTS", "Planted", "tft_array"]
