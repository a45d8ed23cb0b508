"""Files that flawline reads and writes."""
