"""A small phrase-based decoder that makes the sample n-best lists. It needs only the standard library."""
