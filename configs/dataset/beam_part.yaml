# Ten of BEAM's twenty 100K chats.
_target_: xmem.data.beam.part
path: null  # the repository's folder chats/100K, else beam/100K under $XMEM_DATA
split: test  # dev, test or all
