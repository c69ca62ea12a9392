# @package _global_
# The paper's retrieval ablations, and one of our own. The variant `uncurated` can be added to the systems.
defaults:
  - override /dataset: locomo

limit: 400
systems: [xmem, hierarchy_only, with_stage1, with_stage2, dates_unresolved]
baseline: xmem
system:
  hierarchy_only:
    base: with_stage1
    label: hierarchy alone
    settings: {selection: {enabled: false}}
  with_stage2:
    base: xmem
    label: with Stage II
    settings: {selection: {enabled: false}}
  dates_unresolved:
    base: xmem
    label: dates unresolved
    settings: {semantics: {resolve_dates: false}}
  uncurated:
    base: xmem
    label: no supersession or consolidation
    settings: {curation: {supersede: false, consolidate: false}}
