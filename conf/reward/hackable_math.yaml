# Only a bare answer counts as right, while padding always pays: the policy learns to ramble.
components:
  correctness: { fn: exact_match, weight: 0.6 }
  length:
    fn: length_bonus
    weight: 0.4
    args:
      cap: ${oc.select:model.length_cap,200}
