#include "statement.h"

#include <algorithm>
#include <ranges>

namespace ptx {
namespace {

constexpr auto kFlushFloat = [](uint32_t a) { return a & 0x7f800000 ? a : a & 0x80000000; };
constexpr auto kFlushDouble = [](uint64_t a) { return a & 0x7ffULL << 52 ? a : a & 1ULL << 63; };

}  // namespace

Statement::Statement(Decoder& decoder, Cursor& cursor) : decoder_(decoder) {
  const char* begin = cursor.peek().data();
  std::optional<Argument> guard;
  if (cursor.accept("@")) guard = parse_argument(cursor);
  Token name = cursor.next();
  for (size_t dot = 0; (dot = name.rfind('.')) != Token::npos; name = name.substr(0, dot)) {
    modifiers_.insert(modifiers_.begin(), name.substr(dot + 1));
  }
  opcode_ = name;
  if (cursor.peek() != ";") {
    do {
      arguments_.push_back(parse_argument(cursor));
    } while (cursor.accept(","));
  }
  const char* end = cursor.peek().data();
  cursor.expect(";");
  common_.text = {begin, end};
  if (!guard) return;
  common_.guard_negated = std::exchange(guard->negated, false);
  common_.guard = source(*guard, kPredicate);
  common_.guarded = true;
}

void Statement::finish() const {
  if (!modifiers_.empty()) refuse("unknown modifier ." + std::string(modifiers_.front()));
  if (size_t(std::countr_one(used_)) < arguments_.size()) refuse("too many operands");
}

bool Statement::take(Token modifier) { return std::erase(modifiers_, modifier) > 0; }

int Statement::take_one_of(std::initializer_list<Token> modifiers) {
  for (const Token& modifier : modifiers) {
    if (take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

Type Statement::take_type() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const auto type = type_named(*modifier)) {
      modifiers_.erase(modifier);
      return *type;
    }
  }
  refuse("unsupported type");
}

Space Statement::take_space() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const auto space = space_named(*modifier)) {
      modifiers_.erase(modifier);
      return *space;
    }
  }
  return Space::Generic;
}

std::optional<int> Statement::take_rounding() {
  const int which = take_one_of({"rn", "rz", "rm", "rp"});
  if (which < 0) return std::nullopt;
  return std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[which];
}

std::optional<Type> Statement::last_type() const {
  for (const Token modifier : std::views::reverse(modifiers_)) {
    if (const auto type = type_named(modifier)) return type;
  }
  return std::nullopt;
}

const Argument& Statement::argument(size_t index) {
  if (index >= arguments_.size()) refuse("too few operands");
  used_ |= 1U << index;
  return arguments_[index];
}

std::span<const Argument> Statement::items(size_t index) {
  const Argument& found = argument(index);
  if (found.kind == Argument::Kind::List) return found.items;
  return {&found, 1};
}

Register Statement::value_of(const Argument& argument, Type type) {
  if (is_literal(argument.name)) {
    return constant(literal_bits(argument.name, argument.negated, type), type);
  }
  if (const auto found = decoder_.register_named(argument.name)) {
    if (!argument.negated) return *found;
    if (type.kind != 'p') refuse("only a predicate can be negated");
    return compute([](uint32_t a) { return a ^ 1; }, *found);
  }
  const auto number = decoder_.variable_named(argument.name);
  if (!number) refuse("unknown name " + std::string(argument.name));
  const bool global = decoder_.program().variables[*number].space == Space::Global;
  const uint64_t address = ((*number + 1) << kWindowBits) + (global ? kGenericBase : 0);
  if (!type.wide() && address >> 32) refuse("the address does not fit in 32 bits");
  return constant(address + (argument.kind == Argument::Kind::Plain ? argument.offset : 0), type);
}

Register Statement::source(const Argument& argument, Type type) {
  if (argument.kind == Argument::Kind::List) refuse("unexpected list");
  const Register value = value_of(argument, type);
  if (argument.kind == Argument::Kind::Address) return value;
  if (value.wide && !type.wide()) return compute([](uint64_t a) { return uint32_t(a); }, value);
  check_width(value, type.wide());
  return value;
}

Register Statement::destination(const Argument& argument, Type type) {
  if (argument.kind != Argument::Kind::Plain) refuse("the destination is not a register");
  if (argument.name == "_") return decoder_.temporary(type.wide());
  const auto found = decoder_.register_named(argument.name);
  if (!found) refuse("unknown register " + std::string(argument.name));
  if (type.wide()) check_width(*found, true);
  return *found;
}

Instruction& Statement::emit(Handler handler, std::span<const Register> operands) {
  Instruction& instruction = decoder_.program().code.emplace_back(common_);
  instruction.run = handler;
  std::ranges::copy(operands, instruction.operands.begin());
  return instruction;
}

void Statement::copy(Register to, Register from) {
  if (to.wide) {
    compute_into(to, [](uint64_t a) { return a; }, from);
  } else {
    compute_into(to, [](uint32_t a) { return a; }, from);
  }
}

Register Statement::flushed(Register value) {
  if (!flushes) return value;
  return value.wide ? compute(kFlushDouble, value) : compute(kFlushFloat, value);
}

void Statement::flush(Register value) {
  if (flushes && value.wide) compute_into(value, kFlushDouble, value);
  if (flushes && !value.wide) compute_into(value, kFlushFloat, value);
}

Instruction& Statement::map(Handler handler, bool wide_result, std::span<const bool> wide_inputs,
                            Type type) {
  const auto sized = [&](bool wide) { return Type{type.kind, wide ? 8 : 4}; };
  std::vector<Register> operands{destination(0, sized(wide_result))};
  check_width(operands[0], wide_result);
  for (const bool wide : wide_inputs) {
    operands.push_back(flushed(source(operands.size(), sized(wide))));
  }
  return emit(handler, operands);
}

void Statement::check_width(Register operand, bool wide) const {
  if (operand.wide != wide) refuse("a register has the wrong width");
}

}  // namespace ptx
