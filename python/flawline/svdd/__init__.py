"""One-class detectors: SVDD and its quasiconformal form."""
