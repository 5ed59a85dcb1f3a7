"""What runs for long: steering, observing, regenerating, monitoring and retuning."""
