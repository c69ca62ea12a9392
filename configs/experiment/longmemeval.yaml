# @package _global_
# The 45 questions of LongMemEval S that are held out.
defaults:
  - override /dataset: longmemeval_part

systems: [xmem, hybrid, flat]
baseline: [flat, hybrid]
