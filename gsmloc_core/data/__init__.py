"""Scans, zones and estimates, and ways to split them."""
