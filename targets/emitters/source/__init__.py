"""The emitters that print source code, for the languages of the C family."""
