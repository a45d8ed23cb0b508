"""Simulated images with ground truth, for demos, tests and benchmarks."""

from .flaws import Disc, Scratch
from .glass import GlassScan, glass_scan
from .tft import TFT_DEFECTS, Planted, tft_array

__all__ = ["TFT_DEFECTS", "Disc", "GlassScan", "Planted", "Scratch", "glass_scan", "tft_array"]
