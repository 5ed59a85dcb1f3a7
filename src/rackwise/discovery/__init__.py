"""Providers that each discover a cluster."""
