# As `exact`, but equivalent expressions count: 1/2 is 0.5.
kind: math
timeout: 5 # seconds before the grader is killed and the judgement counted as missing
