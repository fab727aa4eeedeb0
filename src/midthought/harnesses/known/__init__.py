"""One module per harness. Each names its class `HARNESS`, and the registry finds it here."""
