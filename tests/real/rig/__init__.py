"""Real llama-server builds and real harnesses, set up for tests. The fixtures in `../conftest.py` tie them together."""
