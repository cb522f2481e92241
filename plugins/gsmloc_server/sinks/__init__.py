"""The sinks that the plugin registers. They need nothing from the extra `serve`."""
