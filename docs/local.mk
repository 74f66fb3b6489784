dist_doc_DATA = NEWS %D%/algorithms.md %D%/architecture.md %D%/benchmarks.md %D%/contributing.md \
    %D%/cluster.md %D%/extensions.md %D%/installation.md %D%/performance.md %D%/settings.md \
    %D%/software-device.md %D%/streams.md \
    %D%/tracing.md %D%/troubleshooting.md %D%/types.md %D%/usage.md

imagedir = $(docdir)/images
dist_image_DATA = %D%/images/chain.svg %D%/images/hierarchical.svg %D%/images/nhr.svg \
    %D%/images/pairwise.svg %D%/images/ratios.svg \
    %D%/images/rhd.svg %D%/images/ring.svg \
    %D%/images/tree.svg
