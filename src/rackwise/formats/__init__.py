"""Text to model and back: topologies, traces, policies and command output."""
