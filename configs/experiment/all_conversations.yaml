# @package _global_
# All ten conversations, so it includes dev.
defaults:
  - override /dataset: locomo

dataset: {split: all}
systems: [xmem, flat]
