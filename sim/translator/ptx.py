"""Parses the PTX of barrier-free kernels into statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

MAX_BLOCK_THREADS = 1024
CLOCK = "%globaltimer"
# Starts the label that the parser puts behind each reading of the clock.
WAIT_LABEL = "$L__wait_"

ENTRY = re.compile(r"(?:\.visible\s+)?\.entry\s+(\w+)\s*\((.*?)\)(.*?)\{(.*?)^\}", re.S | re.M)
HEADER = re.compile(r"^\s*\.(version|target|address_size|file)\b.*$", re.M)
PARAMETER = re.compile(
    r"\.param\s+(?:\.align\s+(?P<align>\d+)\s+)?\.[bsuf](?P<bits>\d+)\s+"
    r"(?:\.ptr\s+(?:\.global\s+)?\.align\s+\d+\s+)?(?P<name>\w+)(?:\[(?P<count>\d+)\])?"
)
STATEMENT = re.compile(r"\s*(?:\.loc\b[^\n]*|([{}]|[$\w]+:|[^;]+;))")
INSTRUCTION = re.compile(r"(?:@(!?%?\w+)\s+)?([a-z][\w.:]*)\s*(.*);", re.S)
OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")


class Unsupported(Exception):
    """PTX that the translator does not know."""


@dataclass(frozen=True)
class Parameter:
    name: str
    offset: int
    size: int


@dataclass(frozen=True)
class Instruction:
    guard: str | None
    opcode: str
    modifiers: list[str]
    operands: list[str]


@dataclass
class Kernel:
    name: str
    max_threads: int
    parameters: list[Parameter] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    @property
    def parameter_bytes(self) -> int:
        return max((p.offset + p.size for p in self.parameters), default=0)

    @property
    def may_wait(self) -> bool:
        return any(statement.startswith(WAIT_LABEL) for statement in self.statements)

    def add_statement(self, statement: str) -> None:
        self.statements.append(statement)
        if CLOCK in statement:
            self.statements.append(f"{WAIT_LABEL}{len(self.statements)}:")

    def add_parameter(self, text: str) -> None:
        match = PARAMETER.fullmatch(text.strip())
        if not match:
            raise Unsupported(f"the parameter '{text.strip()}' of {self.name}")
        element = int(match["bits"]) // 8
        offset = self.parameter_bytes + -self.parameter_bytes % int(match["align"] or element)
        self.parameters.append(Parameter(match["name"], offset, element * int(match["count"] or 1)))


def is_label(statement: str) -> bool:
    return statement.endswith(":")


def is_instruction(statement: str) -> bool:
    return statement.endswith(";") and not statement.startswith(".")


def parse_instruction(statement: str) -> Instruction:
    match = INSTRUCTION.fullmatch(statement)
    if not match:
        raise Unsupported(f"the statement '{statement}'")
    opcode, *modifiers = match[2].split(".")
    return Instruction(match[1], opcode, modifiers, [o.strip() for o in OPERAND.findall(match[3])])


def parse_kernels(ptx: str) -> Iterator[Kernel]:
    ptx = HEADER.sub("", re.sub(r"//.*", "", ptx))
    if rest := ENTRY.sub("", ptx).strip():
        raise Unsupported(f"'{rest.splitlines()[0]}', which is outside every kernel")
    for name, parameters, directives, body in ENTRY.findall(ptx):
        bound = re.search(r"\.maxntid\s+([\d, ]+)", directives)
        kernel = Kernel(name, prod(map(int, bound[1].split(","))) if bound else MAX_BLOCK_THREADS)
        for parameter in filter(str.strip, parameters.split(",")):
            kernel.add_parameter(parameter)
        for statement in filter(None, STATEMENT.findall(body.rstrip())):
            kernel.add_statement(statement)
        yield kernel
