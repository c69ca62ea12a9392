#!/usr/bin/env bash
# Runs studies and keeps their scores here: experiments/run.sh [NAME...]
# The full runs, which hold the data's text, stay under runs/. Repeat the command to resume.
set -euo pipefail
cd "$(dirname "$0")/.."

keep() {
  mkdir -p "experiments/$2"
  python -m json.tool --compact "$1/summary.json" "experiments/$2/summary.json"
  cp "$1/scores.csv" "experiments/$2/"
}

for name in ${*:-main budget ablation longmemeval beam themes histories larger_reader chat_reader}; do
  xmem bench "experiment=$name" launcher=joblib "out=runs/$name"
  keep "runs/$name" "$name"
done

python - <<'PLOT'
from pathlib import Path

from xmem.bench.report import plots, read_summary

plots.against_tokens(read_summary(Path("experiments/budget"))).savefig("docs/f1_tokens.png", dpi=100)
PLOT
