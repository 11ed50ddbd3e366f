#pragma once

#include <map>
#include <utility>

#include "interpreter.h"
#include "syntax.h"

namespace ptx {

class Statement;

// Turns one kernel into a Program: resolves names, lays out memory and inlines calls.
class Decoder {
 public:
  explicit Decoder(const Syntax& syntax) : syntax_(syntax) {}
  Kernel decode(const Function& function);

  Program& program() { return program_; }
  int architecture() const { return syntax_.architecture; }

  Register constant(uint64_t value, bool wide);
  Register temporary(bool wide);  // lasts until the next statement
  std::optional<Register> register_named(Token name);
  std::optional<size_t> variable_named(Token name);

 private:
  struct Symbol {
    Token declared;  // its place in the source is its identity
    bool is_register = false;
    bool wide = false;
    size_t number = 0;  // of the variable, or how many registers there are in name<count>
  };
  using Scope = std::map<Token, Symbol>;

  // One inlined copy of a function.
  struct Frame {
    const Function* function = nullptr;
    std::vector<Scope> scopes;
    std::map<Token, uint32_t> labels;
    std::map<Token, std::vector<Argument>> branch_tables;
    std::vector<std::pair<size_t, Token>> branches;
  };

  Register allocate(bool wide);
  size_t place(const Declaration& declaration);
  std::optional<Register> special_named(Token name);
  void declare_registers(Cursor& cursor);
  void decode_body(const Function& function, Scope arguments);
  void decode_label(Cursor& cursor);
  void decode_statement(Cursor& cursor);
  bool decode_control(Statement& s);
  void branch(Instruction& instruction, Token label);
  void indexed_branch(Statement& s);
  void call(Statement& s);

  const Syntax& syntax_;
  Program program_;
  std::vector<Frame> frames_;
  std::map<std::pair<const char*, size_t>, Register> registers_;
  std::map<std::pair<uint64_t, bool>, Register> constants_;
  std::map<Token, Register> specials_;
  std::map<const char*, size_t> placed_;
  std::vector<Register> temporaries_;
  size_t temporaries_used_ = 0;
};

}  // namespace ptx
