# Not in one Python's site-packages: it suits any that has mpi4py. gpuring-env adds it to the path.
moduledir = $(pkglibdir)/python/gpuring
dist_module_DATA = %D%/gpuring/__init__.py %D%/gpuring/_arrays.py %D%/gpuring/_libraries.py \
    %D%/gpuring/_operators.py %D%/gpuring/_rounds.py %D%/gpuring/_streams.py %D%/gpuring/py.typed
