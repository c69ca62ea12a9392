defaults:
  - flan_t5_base
  - _self_

model: google/flan-t5-small
