"""What is kept on disk: run folders, the cache, and the parts saved in them."""
