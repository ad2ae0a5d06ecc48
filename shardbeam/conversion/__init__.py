"""The steps from Items to a published dataset, as plain functions."""
