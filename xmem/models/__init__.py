"""The models that xmem calls: a Protocol and its adapters each."""
