components:
  mentions_total: { fn: "study.py:mentions_total", weight: 1.0 }
  no_loops: { fn: "trl.rewards:get_repetition_penalty_reward", weight: 0.1, args: { ngram_size: 4 } }
