"""Describing sources and datasets: `inspect` and the HTML report."""
