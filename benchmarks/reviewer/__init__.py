"""How well a reviewer does on a few transcripts whose behaviours are known."""
