"""The LLVM emitter."""
