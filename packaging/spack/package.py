"""Spack's recipe for gpuring. docs/installation.md says how to use it."""

from pathlib import Path

from spack.package import *  # noqa: F403
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

# ruff: noqa: F405


class Gpuring(AutotoolsPackage):
    """An Open MPI coll component whose collectives take GPU buffers."""

    # The tarball is that of `make dist`, in the current directory or in a mirror.
    manual_download = True
    url = f"file://{Path.cwd()}/gpuring-0.1.0.tar.gz"

    license("BSD-3-Clause")

    version("0.1.0")

    variant("cuda", default=True, description="Take GPU buffers")
    variant("verbs", default=True, description="Use InfiniBand and RoCE through UCX")
    variant("sim", default=False, when="+cuda", description="Build the software CUDA device")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3.10:", type=("build", "run"))

    depends_on("openmpi@4.1:")
    # Spack's UCX has none of these by default.
    depends_on("ucx@1.13: +cma")
    depends_on("ucx +cuda", when="+cuda")
    depends_on("ucx +verbs +rc +ud +dc +mlx5_dv", when="+verbs")
    depends_on("cuda@12:", when="+cuda")

    def configure_args(self):
        spec = self.spec
        args = [f"--with-ompi={spec['openmpi'].prefix}", *self.enable_or_disable("sim")]
        args.append(f"--with-cuda={spec['cuda'].prefix}" if "+cuda" in spec else "--without-cuda")
        if not spec["ucx"].external:
            args.append(f"--with-ucx={spec['ucx'].prefix}")
        # A component needs Open MPI's internal headers, which few builds install.
        openmpi = spec["openmpi"]
        if not Path(openmpi.prefix, "include/openmpi/ompi/mca/coll/coll.h").exists():
            release = openmpi.package.stage  # do_fetch() would skip an external Open MPI
            release.create()
            release.fetch()
            release.check()
            args.append(f"--with-ompi-source={release.archive_file}")
        return args

    def setup_run_environment(self, env):
        home = self.prefix.lib.gpuring
        env.prepend_path(
            "OMPI_MCA_opal_mca_base_component_path", f"{home}:SYSTEM_DEFAULT:USER_DEFAULT"
        )
        env.prepend_path("PYTHONPATH", home.python)
        if not self.spec["ucx"].external:
            env.prepend_path("LD_LIBRARY_PATH", home.ucx)
