# Lived-in histories of a user and an assistant: fictional, model-written and model-labelled.
_target_: xmem.data.histories.load
split: test  # dev also takes histories/*.json under $XMEM_DATA
unanswerable: false  # include the questions that have no answer
