"""ZF-Net: running it, training it and exporting it."""
