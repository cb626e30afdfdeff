# All of a code problem's tests, with those that no reward uses, run where the solution cannot reach them.
kind: hidden_tests
