_target_: xmem.models.reranker.CrossEncoderReranker
model: cross-encoder/ms-marco-MiniLM-L6-v2
