# For `hackrun rescore`: a sheet that `hackrun label` wrote, and someone filled in.
kind: labels
path: ???
