# A pretrained reward model or classifier.
kind: reward_model
model: ??? # a hub id or folder
label: null # a classifier's good label; its last by default
