"""The meaning of each PTX instruction, as a C statement."""

from collections.abc import Callable

from operands import F32, PREDICATE, U16, U32, U64, Type, address, elements, identifier, read, write
from ptx import Instruction, Unsupported

# Expressions of the operands {0}, {1} and so on, by opcode and modifiers. Integers wrap in u64.
INTEGER = {
    "add": "(u64){0} + (u64){1}",
    "sub": "(u64){0} - (u64){1}",
    "mul.lo": "(u64){0} * (u64){1}",
    "mul.hi": "({wide}){0} * ({wide}){1} >> {bits}",
    "mad.lo": "(u64){0} * (u64){1} + (u64){2}",
    "div": "divide({0}, {1}, {signed})",
    "rem": "(u64){0} - divide({0}, {1}, {signed}) * (u64){1}",
    "neg": "-(u64){0}",
    "abs": "{0} < 0 ? -(u64){0} : (u64){0}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "prmt": "permute({0}, {1}, {2})",
    "bfe": "extract_field({0}, {signed}, (u8){1}, (u8){2})",
    "bfi": "insert_field({0}, {1}, (u8){2}, (u8){3})",
    "shf.l.wrap": "((u64){1} << 32 | {0}) << ({2} & 31) >> 32",
    "shf.r.wrap": "((u64){1} << 32 | {0}) >> ({2} & 31)",
    "cvta.global": "{0}",
    "cvta.param": "{0}",
    "cvta.to.global": "{0}",
    "cvta.to.param": "{0}",
}
LOGIC = {"and": "{0} & {1}", "or": "{0} | {1}", "xor": "{0} ^ {1}", "not": "!{0}"}
FLOAT = {
    "add.rn": "{0} + {1}",
    "sub.rn": "{0} - {1}",
    "mul.rn": "{0} * {1}",
    "div.rn": "{0} / {1}",
    "neg": "-{0}",
    "abs": "signbit({0}) ? -{0} : {0}",
    "min": "isnan({1}) || {0} < {1} || ({0} == {1} && signbit({0})) ? {0} : {1}",
    "max": "isnan({1}) || {0} > {1} || ({0} == {1} && signbit({1})) ? {0} : {1}",
}

ORDERS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNSIGNED_ORDERS = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
COMPARISONS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (ORDERS | UNSIGNED_ORDERS).items()},
    **{
        f"{name}u": f"isunordered({{0}}, {{1}}) || {{0}} {sign} {{1}}"
        for name, sign in ORDERS.items()
    },
    "ne": "{0} < {1} || {0} > {1}",
    "neu": "{0} != {1}",
    "num": "!isunordered({0}, {1})",
    "nan": "isunordered({0}, {1})",
}

# What a load or store may say that changes nothing when threads run one at a time.
ACCESS_HINTS = {"global", "nc", "ca", "cg", "cs", "cv", "lu", "wb", "wt", "v2", "v4"}
# Those that another GPU may make or see meanwhile. x86 orders them as a release and an acquire.
SHARED_ACCESS = {"volatile", "acquire", "release", "sys"}


def look_up(table: dict[str, str], words: list[str]) -> str:
    if (template := table.get(".".join(words))) is None:
        raise Unsupported("this instruction")
    return template


def last_type(instruction: Instruction) -> Type:
    if not instruction.modifiers:
        raise Unsupported("this instruction")
    return Type.parse(instruction.modifiers[-1])


def allow_modifiers(modifiers: list[str], allowed: set[str]) -> None:
    if unknown := [modifier for modifier in modifiers if modifier not in allowed]:
        raise Unsupported(f"the modifier .{unknown[0]}")


def compute(instruction: Instruction) -> str:
    if instruction.modifiers[:-1] == ["wide"]:
        return multiply_wide(instruction)
    if not any(name.split(".")[0] == instruction.opcode for name in INTEGER | FLOAT):
        raise Unsupported("this instruction")
    type_ = last_type(instruction)
    table = {"f": FLOAT, "p": LOGIC}.get(type_.kind, INTEGER)
    template = look_up(table, [instruction.opcode, *instruction.modifiers[:-1]])
    destination, *sources = instruction.operands
    values = [read(source, type_) for source in sources]
    signed = int(type_.kind == "s")
    value = template.format(*values, wide=type_.wide, bits=type_.bits, signed=signed)
    return write(destination, type_, value)


def multiply_wide(instruction: Instruction) -> str:
    """mul.wide, and mad.wide with its addend."""
    type_ = last_type(instruction)
    destination, a, b, *addend = instruction.operands
    product = f"(u64){read(a, type_)} * (u64){read(b, type_)}"
    return write(destination, type_.wide, " + ".join([product, *(read(c, U64) for c in addend)]))


def shift(instruction: Instruction) -> str:
    """PTX clamps the distance where C leaves it undefined."""
    type_ = last_type(instruction)
    destination, source, distance = instruction.operands
    value, count = read(source, type_), read(distance, U32)
    if instruction.opcode == "shl":
        return write(destination, type_, f"{count} < 64 ? (u64){value} << ({count} & 63) : 0")
    beyond = f"-({value} < 0)" if type_.kind == "s" else "0"
    shifted = f"{value} >> ({count} & {type_.bits - 1})"
    return write(destination, type_, f"{count} < {type_.bits} ? {shifted} : {beyond}")


def compare(instruction: Instruction) -> str:
    type_ = last_type(instruction)
    comparison, *logic = instruction.modifiers[:-1]
    destination, a, b, *other = instruction.operands
    value = look_up(COMPARISONS, [comparison]).format(read(a, type_), read(b, type_))
    if logic:
        value = look_up(LOGIC, logic).format(f"({value})", read(other[0], PREDICATE))
    return write(destination, PREDICATE, value)


def select(instruction: Instruction) -> str:
    type_ = last_type(instruction).raw
    destination, a, b, condition = instruction.operands
    value = f"{read(condition, PREDICATE)} ? {read(a, type_)} : {read(b, type_)}"
    return write(destination, type_, value)


def convert(instruction: Instruction) -> str:
    destination, source = instruction.operands
    if instruction.modifiers == ["f32", "f16"]:
        return write(destination, F32, f"widen_half({read(source, U16)})")
    if instruction.modifiers == ["rn", "f16", "f32"]:
        return write(destination, U16, f"round_to_half({read(source, U32)})")
    if instruction.modifiers in (["rn", "f32", "u32"], ["rn", "f64", "u32"]):
        return write(destination, Type.parse(instruction.modifiers[1]), read(source, U32))
    allow_modifiers(instruction.modifiers[:-2], set())
    to, from_ = map(Type.parse, instruction.modifiers)
    if "f" in (to.kind, from_.kind):
        raise Unsupported("this conversion of floating-point numbers")
    return write(destination, to, read(source, from_))


def move(instruction: Instruction) -> str:
    """Either side may be a vector, whose first element is the least significant."""
    allow_modifiers(instruction.modifiers[:-1], set())
    type_ = last_type(instruction).raw
    destinations, sources = map(elements, instruction.operands)
    if len(destinations) == len(sources) == 1:
        return write(destinations[0], type_, read(sources[0], type_))
    part = Type("b", type_.bits // max(len(destinations), len(sources)))
    if len(sources) > 1:
        terms = [f"(u64){read(s, part)} << {i * part.bits}" for i, s in enumerate(sources)]
        return write(destinations[0], type_, " | ".join(terms))
    whole = read(sources[0], type_)
    return " ".join(
        write(d, part, f"{whole} >> {i * part.bits}") for i, d in enumerate(destinations)
    )


def load(instruction: Instruction) -> str:
    allow_modifiers(instruction.modifiers[:-1], ACCESS_HINTS | SHARED_ACCESS | {"param"})
    type_ = last_type(instruction).raw
    registers, place = elements(instruction.operands[0]), address(instruction.operands[1])
    access = "thread_parameter" if "param" in instruction.modifiers else "thread_load"
    moves = " ".join(write(register, type_, f"at[{i}]") for i, register in enumerate(registers))
    size = len(registers) * type_.bits // 8
    qualifiers = "const volatile" if SHARED_ACCESS & set(instruction.modifiers) else "const"
    return f"{{ {qualifiers} {type_} *at = {access}(thread, {place}, {size}); {moves} }}"


def store(instruction: Instruction) -> str:
    allow_modifiers(instruction.modifiers[:-1], ACCESS_HINTS | SHARED_ACCESS)
    type_ = last_type(instruction).raw
    place, values = address(instruction.operands[0]), elements(instruction.operands[1])
    if SHARED_ACCESS & set(instruction.modifiers):
        if type_.bits < 32:
            raise Unsupported("a volatile store of less than 32 bits")
        array = f"(const u64[]){{{', '.join(read(value, type_) for value in values)}}}"
        return f"thread_store_volatile(thread, {place}, {array}, {len(values)}, {type_.bits // 8});"
    moves = " ".join(f"at[{i}] = {read(value, type_)};" for i, value in enumerate(values))
    size = len(values) * type_.bits // 8
    return f"{{ {type_} *at = thread_store(thread, {place}, {size}); {moves} }}"


SPECIAL_FORMS: dict[str, Callable[[Instruction], str]] = {
    "bra": lambda instruction: f"goto {identifier(instruction.operands[0])};",
    "cvt": convert,
    "exit": lambda _: "return 0;",
    "ld": load,
    "mov": move,
    "ret": lambda _: "return 0;",
    "selp": select,
    "setp": compare,
    "shl": shift,
    "shr": shift,
    "st": store,
}


def translate_instruction(instruction: Instruction) -> str:
    statement = SPECIAL_FORMS.get(instruction.opcode, compute)(instruction)
    if instruction.guard:
        return f"if ({read(instruction.guard, PREDICATE)}) {{ {statement} }}"
    return statement
