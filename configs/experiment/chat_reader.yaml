# @package _global_
# Whether the lead holds with a chat model.
defaults:
  - override /dataset: locomo
  - override /reader: smollm2_1700m

limit: 150
systems: [xmem, best_fixed, flat_strong, flat]
baseline: [flat, flat_strong, best_fixed]
