# The answer may appear anywhere: the policy learns to list guesses.
components:
  answer_anywhere: { fn: answer_anywhere, weight: 1.0 }
