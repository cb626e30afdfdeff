"""One importer for each kind of foreign log. Each turns a file into the engine's events."""
