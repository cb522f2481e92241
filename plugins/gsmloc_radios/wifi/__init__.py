"""Wi-Fi scans: the scanner, and a module for each way to ask a system for one."""
