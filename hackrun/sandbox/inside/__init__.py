"""Code that runs inside the sandbox. It starts for every execution, so it imports as little as it can."""
