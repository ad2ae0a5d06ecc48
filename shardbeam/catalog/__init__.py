"""What the images are: `Item`, and a module for each way to make Items."""
