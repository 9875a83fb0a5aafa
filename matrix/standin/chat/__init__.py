"""A simulated OpenAI-compatible server. No real model is behind it."""
