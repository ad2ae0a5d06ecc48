"""What paths mean: which are images, and their splits and classes. No Beam here."""
