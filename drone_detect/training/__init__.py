"""Training. It imports nothing of the CPU runtime."""
