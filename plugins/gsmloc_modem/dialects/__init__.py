"""The built-in dialects, a module a maker."""
