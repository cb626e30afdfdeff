"""The harnesses, which run inside the sandbox. They start for every reply, so they import as little as they can."""
