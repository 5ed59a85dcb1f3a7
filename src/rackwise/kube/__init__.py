"""Talking to a live Kubernetes API server."""
