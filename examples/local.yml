# No code leaves this machine. Copy it to your own config.yml (`steelyard config` says where),
# and name a model that `ollama list` shows.
models:
  provider: ollama
  model: qwen3-coder:30b
  context_tokens: 32768
  concurrency: 1
