# @package _global_
# How themes are kept up.
defaults:
  - override /dataset: locomo

limit: 400
systems: [xmem, no_split, no_merge, no_upkeep, random_moves, cap_8, cap_10, cap_14]
baseline: xmem
system:
  no_split: {base: xmem, settings: {themes: {split: false}}}
  no_merge: {base: xmem, settings: {themes: {merge: false}}}
  no_upkeep: {base: xmem, settings: {themes: {split: false, merge: false}}}
  random_moves: {base: xmem, settings: {themes: {moves: random}}}
  cap_8: {base: xmem, settings: {themes: {cap: 8}}}
  cap_10: {base: xmem, settings: {themes: {cap: 10}}}
  cap_14: {base: xmem, settings: {themes: {cap: 14}}}
