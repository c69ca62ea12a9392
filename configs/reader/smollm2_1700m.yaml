_target_: xmem.models.torch_reader.TorchReader
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
dtype: bfloat16
max_answer_tokens: 16
answer_prompt: {_target_: xmem.retrieval.prompt.few_words}
