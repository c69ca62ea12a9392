_target_: xmem.data.longmemeval.load
size: m
path: null  # else longmemeval/longmemeval_m_cleaned.json under $XMEM_DATA, else a download
