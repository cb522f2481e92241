"""`gsmloc demo`: a simulated walk, tracked on a floor plan in the terminal."""
