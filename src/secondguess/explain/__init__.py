"""One text, word by word."""
