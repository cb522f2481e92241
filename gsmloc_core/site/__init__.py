"""Sites: site.yaml, the surveys and the trained model."""
