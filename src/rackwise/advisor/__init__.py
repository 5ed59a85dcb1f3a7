"""Parallel layouts, segment advice and audits."""
