# @package _global_
# The gate's threshold and its measure of uncertainty.
defaults:
  - override /dataset: locomo

limit: 400
systems: [xmem, with_stage1, threshold_low, threshold_high, first_token, likelihood, random_gate]
baseline: xmem
system:
  threshold_low: {base: xmem, label: threshold -0.1, settings: {gate: {threshold: -0.1}}}
  threshold_high: {base: xmem, label: threshold 0.1, settings: {gate: {threshold: 0.1}}}
  first_token: {base: xmem, settings: {gate: {measure: first_token}}}
  likelihood: {base: xmem, settings: {gate: {measure: likelihood}}}
  random_gate:
    base: xmem
    gate: {_target_: xmem.bench.systems.random_gate.RandomGate, settings: "${settings.gate}", seed: "${seed}"}
