"""What a plugin must do, and how it is found and built."""
