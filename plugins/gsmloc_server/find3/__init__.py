"""The protocol and the dump files of FIND3 (github.com/schollz/find3)."""
