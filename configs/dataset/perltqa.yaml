_target_: xmem.data.perltqa.load
path: null  # the folder of the two en_v2 files, else perltqa/ under $XMEM_DATA
kinds: [profile, social_relationship, events, dialogues]  # the memories to load and ask about
