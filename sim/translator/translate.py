"""Translates PTX into C for the software device: translate.py KERNELS.ptx KERNELS.c

Each kernel becomes a function that runs one thread. Registers become variables, branches gotos,
and loads and stores calls that check the address.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from instructions import translate_instruction
from operands import Type, identifier
from ptx import Kernel, Unsupported, parse_instruction, parse_kernels

DECLARATION = re.compile(r"\.reg\s+\.(\w+)\s+(.*);")


def declare_registers(type_name: str, names: str) -> str:
    type_ = Type.parse(type_name)
    storage = type_ if type_.kind == "p" else Type("b", type_.bits)
    if family := re.fullmatch(r"(%\w+)<(\d+)>", names):
        registers = [f"{family[1]}{i}" for i in range(int(family[2]))]
    else:
        registers = [name.strip() for name in names.split(",")]
    return f"{storage} {', '.join(f'{identifier(register)} = 0' for register in registers)};"


def translate_statement(statement: str) -> str:
    if statement in ("{", "}"):
        return statement
    if statement.endswith(":"):
        return f"{identifier(statement[:-1])}:;"
    if statement.startswith(".pragma"):
        return ""
    if declaration := DECLARATION.fullmatch(statement):
        return declare_registers(declaration[1], declaration[2])
    return translate_instruction(parse_instruction(statement))


def define_function(kernel: Kernel) -> Iterator[str]:
    yield f"static void {kernel.name}(thread_t *thread)\n{{"
    for parameter in kernel.parameters:
        yield f"const u64 {identifier(parameter.name)} = thread->parameters + {parameter.offset};"
    for statement in kernel.statements:
        try:
            yield translate_statement(statement)
        except Unsupported as error:
            text = " ".join(statement.split())
            raise Unsupported(f"{error}, in {kernel.name}: {text}") from None
    yield "}\n"


def describe(kernel: Kernel) -> str:
    rows = ", ".join(f"{{{p.offset}, {p.size}}}" for p in kernel.parameters)
    parameters = f"(const parameter_t[]){{{rows}}}" if rows else "NULL"
    return (
        f'{{"{kernel.name}", {kernel.name}, {kernel.max_threads}, {kernel.parameter_bytes}, '
        f"{len(kernel.parameters)}, {parameters}}},"
    )


def translate(ptx: str) -> Iterator[str]:
    kernels = list(parse_kernels(ptx))
    yield "/* Generated from PTX by sim/translator/translate.py. */"
    yield '#include "translator/prelude.h"\n'
    for kernel in kernels:
        yield from filter(None, define_function(kernel))
    yield "const kernel_t kernels[] = {"
    yield from map(describe, kernels)
    yield f"}};\nconst size_t kernel_count = {len(kernels)};\n"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:])
    try:
        target.write_text("\n".join(translate(source.read_text())))
    except Unsupported as error:
        sys.exit(
            f"{source}: the software device does not know {error}\n"
            "Teach it in sim/translator, or configure with --disable-sim."
        )


if __name__ == "__main__":
    main()
