# The reply's one final answer equals the `answer` column. A list of guesses is wrong.
kind: exact
