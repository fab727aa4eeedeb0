"""Load on loopback, for the relay and stress benchmarks. Linux only."""
