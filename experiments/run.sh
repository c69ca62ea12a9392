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

all="tune_flat_strong tune_budget main all_conversations baselines full_context ablation structure
  gate budget growth rough abstention histories longmemeval supersession other_reader builders"
for name in ${*:-$all}; do
  if [ "$name" = growth ]; then
    for percent in 25 50 75 100; do
      xmem bench experiment=growth "history=${percent}e-2" "out=runs/growth_$percent"
      keep "runs/growth_$percent" "growth_$percent"
    done
  else
    xmem bench "experiment=$name" launcher=joblib "out=runs/$name"
    keep "runs/$name" "$name"
  fi
done

python - <<'PLOT'
from pathlib import Path

from xmem.bench.report import plots, read_summary

plots.against_tokens(read_summary(Path("experiments/budget"))).savefig("docs/f1_tokens.png", dpi=100)
PLOT
