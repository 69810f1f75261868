"""The numerical core: row blocks, the R factor, families and IRLS. It works on arrays, without pandas."""
