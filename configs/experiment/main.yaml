# @package _global_
# The main table, on every question.
defaults:
  - override /dataset: locomo

systems: [xmem, best_fixed, random_gate, no_tree, flat_strong, flat]
baseline: [flat, flat_strong, xmem]
