_target_: xmem.data.beam.load
size: 100K  # 100K, 500K, 1M or 10M
path: null  # the repository's folder chats/SIZE, else beam/SIZE under $XMEM_DATA, else a download
hub: null  # a Hugging Face data set to read in any case, such as Mohammadta/BEAM
revision: null  # of the hub data set
