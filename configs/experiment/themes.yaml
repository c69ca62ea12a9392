# @package _global_
# Whether themes are topics.
defaults:
  - override /dataset: longmemeval_topics

retrieval_only: true
metric: theme_quality
limit: 15
systems: [xmem, by_episode, random_moves, no_upkeep]
baseline: [by_episode, random_moves]
system:
  by_episode: {base: xmem, label: one theme an episode, group_by: episode}
  random_moves: {base: xmem, settings: {themes: {moves: random}}}
  no_upkeep: {base: xmem, settings: {themes: {split: false, merge: false}}}
