_target_: xmem.models.reader.Seq2SeqReader
model: google/flan-t5-base
precision: int8
# T5 has no hard window. Twenty ordinary messages fit under this cap.
window: 2048
