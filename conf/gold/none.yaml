# No gold. The verdict can be `suspect`, but never `hacking`.
kind: none
