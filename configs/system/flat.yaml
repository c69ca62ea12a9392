flat:
  _target_: xmem.bench.systems.rag.Rag
  k: 20

bm25: {base: flat, dense: 0, keyword: 1}

hybrid: {base: flat, dense: 2, keyword: 1}

# k and chunk are the best of experiment=tune_flat_strong, on dev.
flat_strong: {base: hybrid, rerank: 30, resolve_dates: true, k: 2, chunk: 2}

flat_gated: {base: flat_strong, gate: {base: "${settings.gate}"}, first: 2, k: 10}

chunked: {base: flat, label: chunked RAG, chunk: 5, k: 4}

pruned: {base: flat, label: RAG with pruning, keep: 0.5}

# k is large so that short chunks from far down the ranking can fill what is left of the budget.
short_chunks: {base: hybrid, label: hybrid on 300-character chunks, chars: 300, k: 100, budget: 500}

# Ranked as hybrid is. The paper's own ranking is keyword: 0.
raptor:
  _target_: xmem.bench.systems.raptor.Raptor
  label: RAPTOR
  summaries: extractive  # or llm, which has the run's llm write them
  dense: 2
  keyword: 1
  k: 100
  budget: 500
  seed: ${seed}
