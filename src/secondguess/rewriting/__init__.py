"""The query rewriter, and the judges of its answers."""
