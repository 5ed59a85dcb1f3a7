"""Placement on node names, and the reasons for a refusal or a wait."""
