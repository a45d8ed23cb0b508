"""Inspection of dark-field scans of glass."""
