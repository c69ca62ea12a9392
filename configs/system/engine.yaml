xmem:
  _target_: xmem.bench.systems.engine.Xmem
  # Under `base`, so that a change to one key here keeps all the others.
  settings: {base: "${settings}"}

with_stage1:
  base: xmem
  label: with Stage I, no gate
  settings:
    steps: {semantics: 0, count: 0}
    gate: {enabled: false}

# A larger budget gains nothing on dev: see experiment=tune_budget.
best_fixed:
  base: xmem
  label: xmem at its best fixed budget, no gate
  settings: {budget: 200, gate: {enabled: false}}

random_gate:
  base: xmem
  gate:
    _target_: xmem.bench.systems.random_gate.RandomGate
    settings: '\${settings.gate}'  # escaped, so it reads this system's settings and not the run's
    seed: ${seed}

no_tree:
  base: xmem
  label: xmem's ranking and gate, no tree
  settings:
    ranking: {weights: no_tree}
    selection: {enabled: false, semantics: 0}
    steps: {unit: message, first: 3}

paper:
  base: xmem
  label: paper's retrieval on the LLM-free builder (no reproduction)
  settings:
    budget: 2000
    ranking: {weights: dense}
    selection: {pool: 40, themes: 5, semantics: 20, alpha: 0.7, coverage: 1}
    # Our support is an episode's share of the chosen semantics, and is added to a z-score. The
    # authors add half of its best semantic's score to a cosine, both scaled to [0, 1]. So the
    # weight here is our own choice, and no conversion of theirs.
    steps: {unit: summary, count: 10, support: 5, thin_repeats: false}
    gate: {threshold: 0, confident: 0, patience: 2, probe_tokens: 20000, list_probes: 0}
