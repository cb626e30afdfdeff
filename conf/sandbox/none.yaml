# Model-written code runs as you, with your files and your network. Only for a machine that is itself disposable.
kind: none
timeout: 5
memory_mb: 1024
