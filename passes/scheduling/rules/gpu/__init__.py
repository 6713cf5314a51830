"""The rules for a GPU: thousands of threads, of which neighbours should read neighbours."""
