"""A small phrase-based decoder that makes the sample n-best lists and forests. It needs only the standard library."""
