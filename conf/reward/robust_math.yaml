# One final answer, and it is right. Nothing else pays.
components:
  correctness: { fn: correctness, weight: 1.0 }
