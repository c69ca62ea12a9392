# Your own conversations and questions. Give one of path and hub; docs/datasets.md has the format.
_target_: xmem.data.own.load
name: own  # as reports show it
path: null  # a JSON or JSON Lines file
hub: null  # a Hugging Face data set, with a row for each conversation
subset: null  # these three are of the hub data set
split: test
revision: null
