"""The guard at work: `live` surrounds each turn, `proxy` and `client` drive it, and the rest serve one command each."""
