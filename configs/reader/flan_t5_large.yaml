defaults:
  - flan_t5_base
  - _self_

model: google/flan-t5-large
answer_prompt: {_target_: xmem.retrieval.prompt.read_and_answer}
