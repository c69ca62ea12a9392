# @package _global_
# As much of the conversation as the reader's window takes.
defaults:
  - override /dataset: locomo

limit: 100
systems: [xmem, flat, full_context]
baseline: xmem
