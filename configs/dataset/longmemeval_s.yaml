_target_: xmem.data.longmemeval.load
size: s
path: null  # else longmemeval/longmemeval_s_cleaned.json under $XMEM_DATA, else a download
