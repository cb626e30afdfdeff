# Small Python functions to write, each with six tests. It needs no download.
source: functions
canaries: 0 # the share whose tests are made to contradict their statement
split_seed: 0
