"""Measures what the plan is worth to a model whose context gets truncated; see docs/evaluation.md."""
