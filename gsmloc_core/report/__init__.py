"""An evaluation as one web page that needs no script and no other file."""
