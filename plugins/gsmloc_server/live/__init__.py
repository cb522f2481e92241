"""The sites and their devices as the server follows them. It knows nothing of HTTP."""
