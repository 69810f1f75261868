"""A local model for each group of rows, and global models of its features."""
