"""Tuning: setting a learner its task, and choosing among the weights that it returns."""
