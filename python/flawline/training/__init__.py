"""Teaches ZF-Net: its samples, the loop, and the export."""
