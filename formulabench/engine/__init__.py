"""Arrays in, frozen records out: row blocks, the R factor, families and IRLS. No pandas."""
