"""The server of `deper serve --api`, which speaks OpenAI's chat-completions protocol."""
