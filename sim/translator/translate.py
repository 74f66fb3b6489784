"""Translates PTX into C for the software device: translate.py KERNELS.ptx KERNELS.c

Each kernel becomes a function that runs one thread. Registers become variables, branches gotos,
and loads and stores calls that check the address. The function returns early at a pause (see
loops.py), and goes on from there when it is called again.
"""

import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from instructions import translate_instruction
from loops import Pauses, find_pauses
from operands import Type, identifier
from ptx import WAIT_LABEL, Kernel, Unsupported, is_label, parse_instruction, parse_kernels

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
    if is_label(statement):
        return f"{identifier(statement[:-1])}:;"
    if statement.startswith(".pragma"):
        return ""
    if declaration := DECLARATION.fullmatch(statement):
        return declare_registers(declaration[1], declaration[2])
    return translate_instruction(parse_instruction(statement))


def pause(number: int, registers: list[str]) -> str:
    saves = "".join(f"kept[{i}] = {identifier(r)}; " for i, r in enumerate(registers))
    return f"{saves}return {number};\nresume_{number}:;"


def resume(number: int, registers: list[str]) -> str:
    restores = "".join(f"{identifier(r)} = kept[{i}]; " for i, r in enumerate(registers))
    return f"case {number}: {restores}goto resume_{number};"


def define_body(kernel: Kernel, pauses: Pauses) -> Iterator[str]:
    numbers = {f"{label}:": number for number, label in enumerate(pauses, 1)}
    declarations = len(list(takewhile(DECLARATION.fullmatch, kernel.statements)))
    for index, statement in enumerate(kernel.statements):
        if index == declarations:
            yield "switch (pause) {"
            yield from (resume(number, kept) for number, kept in enumerate(pauses.values(), 1))
            yield "}"
        try:
            yield translate_statement(statement)
        except Unsupported as error:
            text = " ".join(statement.split())
            raise Unsupported(f"{error}, in {kernel.name}: {text}") from None
        if statement.startswith(WAIT_LABEL):
            yield "thread->waits = true;"
        if statement in numbers:
            yield pause(numbers[statement], pauses[statement[:-1]])


def define_function(kernel: Kernel, pauses: Pauses) -> Iterator[str]:
    yield f"static unsigned {kernel.name}(thread_t *thread, unsigned pause, u64 *kept)\n{{"
    for parameter in kernel.parameters:
        yield f"const u64 {identifier(parameter.name)} = thread->parameters + {parameter.offset};"
    yield from filter(None, define_body(kernel, pauses))
    yield "return 0;\n}\n"


def describe(kernel: Kernel, pauses: Pauses) -> str:
    kept = max(map(len, pauses.values()), default=0)
    rows = ", ".join(f"{{{p.offset}, {p.size}}}" for p in kernel.parameters)
    parameters = f"(const parameter_t[]){{{rows}}}" if rows else "NULL"
    return (
        f'{{"{kernel.name}", {kernel.name}, {kept}, {int(kernel.may_wait)}, '
        f"{kernel.max_threads}, {kernel.parameter_bytes}, {len(kernel.parameters)}, {parameters}}},"
    )


def translate(ptx: str) -> Iterator[str]:
    kernels = [(kernel, find_pauses(kernel.statements)) for kernel in parse_kernels(ptx)]
    yield "/* Generated from PTX by sim/translator/translate.py. */"
    yield '#include "translator/prelude.h"\n'
    for kernel, pauses in kernels:
        yield from define_function(kernel, pauses)
    yield "const kernel_t kernels[] = {"
    yield from (describe(kernel, pauses) for kernel, pauses in kernels)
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
