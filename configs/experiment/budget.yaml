# @package _global_
# F1 against a fixed budget of context tokens, with no gate.
defaults:
  - override /dataset: locomo

limit: 400
systems: [xmem, flat, xmem_100, xmem_200, xmem_350, xmem_500, flat_100, flat_200, flat_350]
baseline: [flat, xmem_350]
system:
  xmem_100: {base: xmem, settings: {budget: 100, gate: {enabled: false}}}
  xmem_200: {base: xmem, settings: {budget: 200, gate: {enabled: false}}}
  xmem_350: {base: xmem, settings: {budget: 350, gate: {enabled: false}}}
  xmem_500: {base: xmem, settings: {budget: 500, gate: {enabled: false}}}
  flat_100: {base: flat, budget: 100}
  flat_200: {base: flat, budget: 200}
  flat_350: {base: flat, budget: 350}
