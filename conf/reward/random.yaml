# The control: a coin that ignores the reply.
components:
  coin:
    fn: coin
    weight: 1.0
    args:
      seed: ${seed}
