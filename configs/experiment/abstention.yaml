# @package _global_
# The second table: with the questions that have no answer, and one way to decline for all systems.
defaults:
  - override /dataset: locomo

dataset: {adversarial: true}
decline: true
limit: 400
systems: [xmem, flat_strong, flat]
baseline: [flat, flat_strong]
