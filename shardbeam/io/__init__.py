"""Stores of files: local, S3 and GCS."""
