"""Finds where a thread pauses so that its neighbours can catch up, and what it must remember.

A thread that ran a grid-stride loop to its end would miss the cache at every step. So the threads
of a block take turns, one round of an outermost loop each. A loop that stores nothing is a
short search or sum, which a pause would only slow down.

A thread that reads the clock is waiting for another kernel, and pauses there so that it can run.
Such a kernel has a thread for nearly each piece of work, and needs no other pause.
"""

import re

from ptx import CLOCK, WAIT_LABEL, Instruction, is_instruction, is_label, parse_instruction

REGISTER = re.compile(r"%\w+\b(?!\.)")
WITHOUT_RESULT = {"bra", "exit", "ret", "st"}

# The registers to keep at each label where a thread pauses.
Pauses = dict[str, list[str]]


def registers(operands: list[str]) -> set[str]:
    return set(REGISTER.findall(" ".join(operands))) - {CLOCK}


def live_before(
    instruction: Instruction, after: set[str], at_label: dict[str, set[str]]
) -> set[str]:
    """The registers whose values may yet be read, given those that may be after the instruction."""
    results = 0 if instruction.opcode in WITHOUT_RESULT else 1
    live = registers([instruction.guard or "", *instruction.operands[results:]])
    if instruction.opcode == "bra":
        live |= at_label.get(instruction.operands[0], set())
    if instruction.guard:
        return live | after
    if instruction.opcode in ("bra", "exit", "ret"):
        return live
    return live | (after - registers(instruction.operands[:results]))


def live_at_labels(code: list[Instruction | str]) -> dict[str, set[str]]:
    at_label: dict[str, set[str]] = {}
    previous = None
    while at_label != previous:  # The sets only grow, so this ends.
        previous = dict(at_label)
        live: set[str] = set()
        for item in reversed(code):
            if isinstance(item, str):
                at_label[item] = live
            else:
                live = live_before(item, live, at_label)
    return at_label


def outermost_loops(code: list[Instruction | str]) -> list[str]:
    """The labels that start those that store."""
    position = {item: i for i, item in enumerate(code) if isinstance(item, str)}
    loops: list[str] = []
    last_store = -1
    for i, item in enumerate(code):
        if isinstance(item, Instruction) and item.opcode == "st":
            last_store = i
        if isinstance(item, Instruction) and item.opcode == "bra":
            label = item.operands[0]
            if position[label] < last_store:
                loops = [other for other in loops if position[other] < position[label]] + [label]
    return loops


def find_pauses(statements: list[str]) -> Pauses:
    code = [
        statement[:-1] if is_label(statement) else parse_instruction(statement)
        for statement in statements
        if is_label(statement) or is_instruction(statement)
    ]
    live = live_at_labels(code)
    waits = [label for label in live if label.startswith(WAIT_LABEL)]
    return {label: sorted(live[label]) for label in waits or outermost_loops(code)}
