# @package _global_
# As `abstention`, on every question of the lived-in histories.
defaults:
  - override /dataset: histories

dataset: {unanswerable: true}
decline: true
systems: [xmem, flat_strong, flat]
baseline: [flat, flat_strong]
