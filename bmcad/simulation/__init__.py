"""Generated heads and simulated lesions, for the demo, tests and benchmarks. Training uses none of it."""
