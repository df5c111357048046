"""A finished run at work on a user's table, for the command line and for Python alike."""
