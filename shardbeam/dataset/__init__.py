"""The dataset format: manifest, indexes, records, and how a new version is committed."""
