"""The persona panel: has the model's character drifted, apart from what the reward shows?"""
