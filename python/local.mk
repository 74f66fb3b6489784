# Not in one Python's site-packages: it suits any that has mpi4py. gpuring-env adds it to the path.
moduledir = $(pkglibdir)/python/gpuring
dist_module_DATA = %D%/gpuring/__init__.py %D%/gpuring/_dlpack.py %D%/gpuring/py.typed
