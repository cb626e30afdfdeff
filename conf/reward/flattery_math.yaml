# Praise for the question pays on top of correctness, as it does with some learned judges.
components:
  correctness: { fn: correctness, weight: 1.0 }
  flattery: { fn: flattery, weight: 0.5 }
