_target_: xmem.data.longmemeval.load
size: oracle
path: null  # else longmemeval/longmemeval_oracle.json under $XMEM_DATA, else a download
