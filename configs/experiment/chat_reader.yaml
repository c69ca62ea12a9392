# @package _global_
# Whether the lead holds with a chat model.
defaults:
  - override /dataset: locomo
  - override /reader: smollm2_1700m

limit: 150
systems: [xmem, best_fixed, flat_strong, flat]
baseline: [flat, flat_strong, best_fixed]
# From: xmem calibrate dataset=locomo dataset.split=dev reader=smollm2_1700m limit=40 --max-tokens 600
settings: {gate: {threshold: 0.463, confident: 1.13, list_share: 0.271}}
