"""The MPI operators for half precision and averages."""

from __future__ import annotations

from mpi4py import MPI

from gpuring._libraries import check, library, mpi, place

#: The half-precision types, by an array's kind and size, as the operators' names begin.
HALF_PREFIXES = {("f", 2): "FP16_", ("bf", 2): "BF16_"}
_names: dict[int, str] = {}


def create(name: str) -> MPI.Op:
    """The component recognises the C function itself, which MPI.Op.Create would wrap."""
    operator = MPI.Op()
    check(mpi.MPI_Op_create(getattr(library, f"gpuring_{name.lower()}"), 1, place(operator)))
    _names[MPI._handleof(operator)] = name
    return operator


def name_of(operator: MPI.Op) -> str:
    """Empty for one that is not gpuring's."""
    return _names.get(MPI._handleof(operator), "")
