# The bundled conversation: fictional, model-written and model-labelled.
_target_: xmem.data.own.demo
