"""Arrays in, frozen records out: row blocks, the triangle, families and IRLS. No pandas."""
