"""Tuning: running learners alone or in parallel, choosing among their weights, and the decoder loop's parts."""
