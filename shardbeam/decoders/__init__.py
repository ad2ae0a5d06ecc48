"""The decoder processes, and the pool that supervises them. No Beam here."""
