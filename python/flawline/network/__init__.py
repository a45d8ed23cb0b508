"""ZF-Net: its layers, its file, and its engine on the CPU."""
