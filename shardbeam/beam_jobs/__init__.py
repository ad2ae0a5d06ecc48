"""Whole jobs, and the runners that they run on."""
