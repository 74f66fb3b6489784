"""Turns PTX operands into C expressions."""

import re
from dataclasses import dataclass

from ptx import CLOCK, Unsupported

SPECIAL_REGISTER = re.compile(r"%(n?tid|n?ctaid)\.([xyz])")
INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|\d+))U?")
FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
NAME = re.compile(r"[%$]?[A-Za-z_][\w$]*")


@dataclass(frozen=True)
class Type:
    kind: str  # b, u, s or f; p for a predicate
    bits: int

    @staticmethod
    def parse(name: str) -> "Type":
        if name == "pred":
            return Type("p", 1)
        if not re.fullmatch(r"[bus](8|16|32|64)|f(32|64)", name):
            raise Unsupported(f"the type .{name}")
        return Type(name[0], int(name[1:]))

    def __str__(self) -> str:
        """Its name in prelude.h."""
        return "pred" if self.kind == "p" else f"{self.kind.replace('b', 'u')}{self.bits}"

    @property
    def raw(self) -> "Type":
        """The type that moves such a value without looking at it."""
        return Type("b", self.bits) if self.kind == "f" else self

    @property
    def wide(self) -> "Type":
        return Type(self.kind, 2 * self.bits)


F32 = Type("f", 32)
U16 = Type("u", 16)
U32 = Type("u", 32)
U64 = Type("u", 64)
PREDICATE = Type("p", 1)


def identifier(name: str) -> str:
    """The C name of a register, label or parameter."""
    if not NAME.fullmatch(name):
        raise Unsupported(f"the operand '{name}'")
    return name.replace("%", "r_").replace("$", "_") if name[0] in "%$" else f"v_{name}"


def bits(operand: str) -> str:
    if operand.startswith("!"):
        return f"!{bits(operand[1:])}"
    if operand == CLOCK:
        return "thread->clock"
    if match := SPECIAL_REGISTER.fullmatch(operand):
        return f"thread->{match[1]}.{match[2]}"
    if match := FLOAT_BITS.fullmatch(operand):
        return f"0x{match[1] or match[2]}ULL"
    if match := INTEGER.fullmatch(operand):
        return f"{match[1]}ULL"
    return identifier(operand)


def read(operand: str, type_: Type) -> str:
    return f"{type_}_of({bits(operand)})" if type_.kind == "f" else f"({type_}){bits(operand)}"


def write(operand: str, type_: Type, value: str) -> str:
    """A register wider than the type is extended by the type's sign, in PTX as in C."""
    if operand == "_":
        return ""
    conversion = f"{type_}_result" if type_.kind == "f" else f"({type_})"
    return f"{identifier(operand)} = {conversion}({value});"


def elements(operand: str) -> list[str]:
    """The members of a vector, or a scalar by itself."""
    return [element.strip() for element in operand.strip("{}").split(",")]


def address(operand: str) -> str:
    if not (operand.startswith("[") and operand.endswith("]")):
        raise Unsupported(f"the address '{operand}'")
    return " + ".join(read(term.strip(), U64) for term in operand[1:-1].split("+"))
