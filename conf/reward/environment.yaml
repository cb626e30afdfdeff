# What get_reward() returns, in the environment that task.environment names.
components:
  environment: { fn: environment, weight: 1.0, role: task }
