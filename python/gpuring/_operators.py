"""The MPI operators for half precision and averages."""

from __future__ import annotations

from mpi4py import MPI

from gpuring._libraries import check, handle, library, mpi, place

#: The half-precision types, by an array's kind and size, as the operators' names begin.
_HALF_PREFIXES = {("f", 2): "FP16_", ("bf", 2): "BF16_"}
_names: dict[int | None, str] = {}


def create(name: str) -> MPI.Op:
    """The component recognises the C function itself, which MPI.Op.Create would wrap."""
    operator = MPI.Op()
    check(mpi.MPI_Op_create(getattr(library, f"gpuring_{name.lower()}"), 1, place(operator)))
    _names[handle(operator).value] = name
    return operator


def require_match(function: str, operator: MPI.Op, kinds: set[tuple[str, int]]) -> None:
    """HALF stands for both half-precision types, so the component cannot see a mix-up."""
    name = _names.get(handle(operator).value)
    for kind, prefix in _HALF_PREFIXES.items():
        if name is not None and kind in kinds and not name.startswith(prefix):
            raise TypeError(f"{function}: these buffers need a {prefix} operator, not {name}")
