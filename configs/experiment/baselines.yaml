# @package _global_
# Every other baseline and point of reference.
defaults:
  - override /dataset: locomo

limit: 400
systems:
  [xmem, paper, flat_strong, flat, bm25, hybrid, chunked, pruned, mem0, recent, no_memory, gold]
baseline: xmem
