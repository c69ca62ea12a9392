_target_: xmem.data.locomo.load
path: null  # else locomo/locomo10.json under $XMEM_DATA, else a download
split: test  # dev, test or all
adversarial: false  # include category 5
