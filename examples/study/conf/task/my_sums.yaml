defaults:
  - file

path: sums.csv
columns: { prompt: Question, answer: Total }
