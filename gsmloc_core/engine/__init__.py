"""Follows devices through a site."""
