"""Inspection of periodic patterns."""
