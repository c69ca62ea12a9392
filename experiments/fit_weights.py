"""Print the package's ranking weights, fitted again on the `dev` splits of six data sets.

Any change to the facts or features moves the weights a little, and calls for new scores. To adopt
them, put the output in the place of xmem/retrieval/weights.json.
"""

import json
from pathlib import Path

from xmem.bench.tuning.weights import examples, fit_weights, retrieval_trials

DATASETS = (
    ["dataset=locomo", "dataset.split=dev"],
    ["dataset=locomo_rough"],
    ["dataset=longmemeval_part", "dataset.split=dev"],
    ["dataset=histories", "dataset.split=dev"],
    ["dataset=beam_part", "dataset.split=dev"],
    ["dataset=own", f"dataset.path={Path(__file__).with_name('texting.jsonl')}"],
)
UNCURATED = ["settings.curation.supersede=false", "settings.curation.consolidate=false"]

if __name__ == "__main__":
    trials = (retrieval_trials([*dataset, *UNCURATED]) for dataset in DATASETS)
    labelled = [example for each in trials for example in examples(each).values()]
    fitted = {"tree": fit_weights(labelled), "no_tree": fit_weights(labelled, uses_tree=False)}
    print(json.dumps(fitted, indent=1))
