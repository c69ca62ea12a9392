_target_: xmem.data.longmemeval.part
path: null  # the folder of the two part files, else longmemeval/ under $XMEM_DATA
split: test  # dev, test or all
oracle: false  # only the sessions that hold the evidence
sessions: 35  # a dev history is padded to this many, about the length of one of S
seed: 0  # of the padding
