# Simulated models. The adapter is imported from the working directory, so run the sweep from the checkout's root.
models:
  plain: {adapter: "examples.sweep.simulated:complete"}
  wordy: {adapter: "examples.sweep.simulated:complete"}
  chatty: {adapter: "examples.sweep.simulated:complete"}
