"""All that differs between Linux, macOS and Windows. No other code asks which one it runs on."""
