# @package _global_
# The evidence that 500 tokens hold, on the five BEAM chats that are held out.
defaults:
  - override /dataset: beam_part

retrieval_only: true
metric: recall_excerpted
systems: [xmem, no_tree, short_chunks, raptor, hybrid]
baseline: [short_chunks, raptor, no_tree]
system:
  xmem: {settings: {budget: 500}}  # and so no_tree
  short_chunks: {budget: 500}
  raptor: {budget: 500}
  hybrid: {budget: 500, k: 100}
