"""The PTransforms, and the plain functions that they wire."""
