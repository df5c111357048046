"""Which words an answer rests on, and which add doubt."""
