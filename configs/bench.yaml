defaults:
  - engine_defaults  # `settings`, from xmem.Settings
  - dataset: demo
  - embedder: e5_small
  - reader: flan_t5_base  # its key answer_prompt may name the prompt that all systems share
  # These roles take the files of `reader` too, as in prober=flan_t5_base.
  - reader@prober: null  # what the gate probes; by default the reader, or the prober that it names
  - reader@llm: null  # the LLM builder's model; by default the reader
  - reader@judge: null  # grades each answer; by default none
  - reranker: minilm
  - system: [engine, flat, references, mem0, llm_built]
  - _self_
  - experiment: null
  - launcher: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# The systems to run, by their names under `system`.
systems: [xmem, flat]
# One or several systems to compare the others with. By default flat, or else the last.
baseline: null
# What the systems are compared by: any metric's name. With retrieval_only, recall_cited takes the
# place of a metric that needs an answer.
metric: f1
# Metrics of your own by name, as in metrics.exact._target_=mine.exact.
metrics: {}
# The ids of the conversations to use, such as [conv-30]. By default all of the split.
conversations: null
# How many questions to draw, across conversations and categories. By default all.
limit: null
seed: 0
# Give systems only this first share of each conversation, and ask what it can answer.
history: 1.0
# How many questions share a batch of a local model. By default 16 on a GPU, and 1 on a CPU.
batch: null
# Score the evidence only, and call no reader.
retrieval_only: false
# Put each system's final context to the check that `Memory.ask` makes, and decline if it has no
# answer. By default every system must answer.
decline: false
# Only estimate calls and tokens, with stubs for the models.
dry_run: false
# The run's folder. A run that is there already is resumed. By default runs/<time>.
out: null

hydra:
  output_subdir: null
