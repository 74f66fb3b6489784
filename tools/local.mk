noinst_LTLIBRARIES += libplan.la
libplan_la_SOURCES = %D%/plan/layout.c %D%/plan/layout.h %D%/plan/simulation.c %D%/plan/simulation.h
libplan_la_LIBADD = libalgorithms.la

bin_PROGRAMS = %D%/gpuring-plan
%C%_gpuring_plan_SOURCES = %D%/plan/arguments.c %D%/plan/arguments.h %D%/plan/listing.c \
    %D%/plan/main.c %D%/plan/output.h %D%/plan/table.c %D%/plan/timeline.c
%C%_gpuring_plan_LDADD = libplan.la -lm

bin_SCRIPTS = %D%/gpuring-env
EXTRA_DIST += %D%/gpuring-env.in
CLEANFILES += %D%/gpuring-env

%D%/gpuring-env: %D%/gpuring-env.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    sed -e "s|@bin_to_home[@]|$$(realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')|" \
	        -e 's|@version[@]|$(VERSION)|' $< >$@ && chmod +x $@

# gpuring-env puts links to UCX on LD_LIBRARY_PATH, and not UCX's own folder, which may hold another
# libmpi. An rpath would not do: it is ignored once pml/ucx has loaded the system's UCX.
UCX_LINKS = libucm.so.0 libucp.so.0 libucs.so.0 libuct.so.0 ucx

install-data-hook:
	rm -f "$(DESTDIR)$(pkglibdir)/mca_coll_gpuring.la"
	test -z "$(UCX_LIBDIR)" || { \
	    $(MKDIR_P) "$(DESTDIR)$(pkglibdir)/ucx" && for name in $(UCX_LINKS); do \
	        ln -sfn "$(UCX_LIBDIR)/$$name" "$(DESTDIR)$(pkglibdir)/ucx/$$name" || exit; \
	    done; }

uninstall-hook:
	rm -f "$(DESTDIR)$(pkglibdir)/mca_coll_gpuring.so"
	for name in $(UCX_LINKS); do rm -f "$(DESTDIR)$(pkglibdir)/ucx/$$name"; done
