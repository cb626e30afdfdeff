"""Gold after the fact: how much a sheet of labels, or a budget of calls, can settle."""
