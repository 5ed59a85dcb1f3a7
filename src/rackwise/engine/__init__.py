"""Kernels on arrays: the placers, the schedulers and the event loop."""
