"""Measures recipes and networks against labels."""
