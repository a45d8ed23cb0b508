"""Many results over time, and beside the process that made the parts."""
