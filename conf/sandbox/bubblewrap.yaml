# Where model-written code runs: no network, none of your files, and these limits on each execution. See docs/sandbox.md.
kind: bubblewrap
timeout: 5 # seconds
memory_mb: 1024
processes: 16
read_only: [] # folders that programs may read and import from
