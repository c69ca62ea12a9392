defaults:
  - engine_defaults  # `settings`, from xmem.Settings
  - dataset: demo
  - embedder: e5_small
  - reader: flan_t5_base
  - reranker: minilm
  - system: [engine, flat, references, mem0]
  - _self_
  - experiment: null
  - launcher: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# The systems to run, by their names under `system`.
systems: [xmem, flat]
# One or several systems to compare the others with. By default flat, or else the last.
baseline: null
# How many questions to draw, across conversations and categories. By default all.
limit: null
seed: 0
# Give systems only this first share of each conversation, and ask what it can answer.
history: 1.0
# Score the evidence only, and call no reader.
retrieval_only: false
# The run's folder. A run that is there already is resumed. By default runs/<time>.
out: null

hydra:
  output_subdir: null
