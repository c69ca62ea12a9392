"""Fit the model of xmem/english/breadth.py, and print how it does on questions held out."""

import json
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import cross_val_predict

from xmem.english import breadth

LEAST_QUESTIONS = 3


if __name__ == "__main__":
    files = sorted(Path(__file__).with_name("questions").glob("*.txt"))
    lines = [line.split("|", 1) for file in files for line in file.read_text("utf-8").splitlines()]
    labels = [breadth.BREADTHS.index(label) for label, _ in lines]
    found = [breadth.features(question) for _, question in lines]
    counts = Counter(name for own in found for name in own)
    rows = [{n: len(own) ** -0.5 for n in own if counts[n] >= LEAST_QUESTIONS} for own in found]
    table = (columns := DictVectorizer()).fit_transform(rows)
    model = LogisticRegression(C=30, max_iter=1000)
    held_out = cross_val_predict(model, table, labels, cv=10)
    print(classification_report(labels, held_out, target_names=breadth.BREADTHS))
    weights = zip(columns.feature_names_, model.fit(table, labels).coef_.T, strict=True)
    fitted = {
        "weights": {name: row.round(1).tolist() for name, row in weights if abs(row).max() > 0.3},
        "bias": model.intercept_.round(2).tolist(),
    }
    Path(breadth.__file__).with_suffix(".json").write_text(json.dumps(fitted) + "\n", "utf-8")
