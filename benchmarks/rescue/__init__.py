"""How often each way of recovering turns a cut thought into a working file, on a real model."""
