"""Deciding what to build, from the listing and the earlier dataset. No Beam here."""
