# @package _global_
# The 45 questions of LongMemEval S that are held out.
defaults:
  - override /dataset: longmemeval_part

systems: [xmem, no_tree, reranked, hybrid, bm25, flat]
baseline: [flat, hybrid]
system:
  # Two of these long messages overflow the cross-encoder, so this is the best setting without chunks.
  reranked: {base: flat_strong, label: flat_strong on single messages, chunk: 1, k: 5}
