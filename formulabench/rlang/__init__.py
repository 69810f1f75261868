"""R text to a tree, back to text, and to column values. No statistics."""
