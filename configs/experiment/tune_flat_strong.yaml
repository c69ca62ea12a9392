# @package _global_
# Chooses k and chunk for flat_strong.
defaults:
  - override /dataset: locomo

dataset: {split: dev}
limit: 200
systems: [chunk1_k2, chunk1_k3, chunk1_k5, chunk1_k8, chunk2_k2, chunk2_k3, chunk2_k5]
system:
  chunk1_k2: {base: flat_strong, chunk: 1, k: 2}
  chunk1_k3: {base: flat_strong, chunk: 1, k: 3}
  chunk1_k5: {base: flat_strong, chunk: 1, k: 5}
  chunk1_k8: {base: flat_strong, chunk: 1, k: 8}
  chunk2_k2: {base: flat_strong, chunk: 2, k: 2}
  chunk2_k3: {base: flat_strong, chunk: 2, k: 3}
  chunk2_k5: {base: flat_strong, chunk: 2, k: 5}
