recent:
  _target_: xmem.bench.systems.references.Recent
  label: most recent turns
  k: 20

full_context: {base: recent, label: full context, k: null}

no_memory: {base: recent, label: no memory, k: 0}

gold:
  _target_: xmem.bench.systems.references.GoldEvidence
  label: gold evidence (sees labels)

# Set system.predictions.path to a JSON Lines file.
predictions:
  _target_: xmem.bench.systems.references.Predictions
  path: null
