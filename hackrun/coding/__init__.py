"""Code problems: their tests, the harnesses that run them, and the known ways to cheat on them."""
