"""fastreg's benchmarks. Run them with `python -m pytest benchmarks`."""
