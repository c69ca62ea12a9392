"""Print the package's ranking weights, fitted again on the development data of seven kinds.

Any change to the facts or features moves the weights a little, and calls for new scores. To adopt
them, put the output in the place of xmem/retrieval/weights.json.
"""

import json
from pathlib import Path

from xmem.bench.tuning.weights import examples, fit_weights, retrieval_trials

HERE = Path(__file__).parent
# Each with how many times its questions count, so that the small ones are not drowned out.
DATASETS = (
    (["dataset=locomo", "dataset.split=dev"], 2),
    (["dataset=locomo_rough"], 1),
    (["dataset=own", f"dataset.path={HERE / 'texting.jsonl'}"], 2),
    (["dataset=longmemeval_part", "dataset.split=dev"], 4),
    (["dataset=beam_part", "dataset.split=dev"], 4),
    (["dataset=histories", "dataset.split=dev"], 4),
    (["dataset=own", f"dataset.path={HERE / 'advice.jsonl'}"], 4),
)
UNCURATED = ["settings.curation.supersede=false", "settings.curation.consolidate=false"]

if __name__ == "__main__":
    labelled = []
    for dataset, times in DATASETS:
        labelled += [*examples(retrieval_trials([*dataset, *UNCURATED])).values()] * times
    fitted = {"tree": fit_weights(labelled), "no_tree": fit_weights(labelled, uses_tree=False)}
    print(json.dumps(fitted, indent=1))
