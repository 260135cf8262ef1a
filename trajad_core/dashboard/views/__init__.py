"""The parts that the scripts in pages/ put together. Review has a package of its own."""
