# @package _global_
# Whether the lead holds with flan-t5-large.
defaults:
  - override /dataset: locomo
  - override /reader: flan_t5_large

limit: 400
systems: [xmem, best_fixed, flat_strong, flat]
baseline: [flat, flat_strong, best_fixed]
# From: xmem calibrate dataset=locomo dataset.split=dev reader=flan_t5_large limit=60 --max-tokens 400
settings: {gate: {threshold: 0.0, confident: 1.25, list_share: 0.157}}
