"""Reading a dataset, for training and serving. No Beam here."""
