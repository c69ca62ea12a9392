# @package _global_
# F1 against a fixed budget of context tokens, with no gate.
defaults:
  - override /dataset: locomo

limit: 400
systems:
  [xmem, flat, xmem_60, xmem_125, xmem_250, xmem_500, flat_60, flat_125, flat_250, flat_500]
system:
  xmem_60: {base: xmem, settings: {budget: 60, gate: {enabled: false}}}
  xmem_125: {base: xmem, settings: {budget: 125, gate: {enabled: false}}}
  xmem_250: {base: xmem, settings: {budget: 250, gate: {enabled: false}}}
  xmem_500: {base: xmem, settings: {budget: 500, gate: {enabled: false}}}
  flat_60: {base: flat, budget: 60}
  flat_125: {base: flat, budget: 125}
  flat_250: {base: flat, budget: 250}
  flat_500: {base: flat, budget: 500}
