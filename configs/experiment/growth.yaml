# @package _global_
# Recall and theme sizes as the memory grows. Run it with history=0.25, 0.5, 0.75 and 1.
defaults:
  - override /dataset: locomo

limit: 400
retrieval_only: true
systems: [xmem, no_tree, hybrid, flat]
