"""Modelled times of collectives and training steps."""
