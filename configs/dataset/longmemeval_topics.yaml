# The user's turns of LongMemEval with each session cut in two, to score themes by.
_target_: xmem.data.topics.halved
seed: 0  # of the order of the second halves
source:
  _target_: xmem.data.longmemeval.part
  path: null
  split: test
  oracle: false
  sessions: 35
  seed: 0
