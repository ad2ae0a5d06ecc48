"""Storage and the on-disk format. Nothing here imports Beam."""
