# @package _global_
# Whether the lead holds with flan-t5-large.
defaults:
  - override /dataset: locomo
  - override /reader: flan_t5_large

limit: 400
systems: [xmem, best_fixed, flat_strong, flat]
baseline: [flat, flat_strong, best_fixed]
