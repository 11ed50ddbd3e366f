// Operator precedence parsing on two explicit stacks, so that nesting costs no call stack.
#include "formula/parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/limits.h"
#include "formula/call.h"
#include "formula/fragments.h"
#include "formula/lexer.h"
#include "formula/named_reduction.h"
#include "formula/operators.h"
#include "formula/scope.h"

namespace kr {
namespace {

enum class Level : uint8_t { Comparison, Dot, Sum, Product, Negation, Power };

struct Symbol {
  std::string_view text;
  Level level;
  std::string_view operator_name;
  std::string_view action;
  bool swaps_operands = false;
};

constexpr auto kInfix = std::to_array<Symbol>({
    {"<", Level::Comparison, "LessThan", "compare"},
    {"<=", Level::Comparison, "LessOrEqual", "compare"},
    {">", Level::Comparison, "LessThan", "compare", true},
    {">=", Level::Comparison, "LessOrEqual", "compare", true},
    {"==", Level::Comparison, "Equal", "compare"},
    {"!=", Level::Comparison, "NotEqual", "compare"},
    {"|", Level::Dot, "Scalprod", "take the dot product"},
    {"+", Level::Sum, "Add", "add"},
    {"-", Level::Sum, "Subtract", "subtract"},
    {"*", Level::Product, "Mult", "multiply"},
    {"/", Level::Product, "Divide", "divide"},
    {"**", Level::Power, "Powf", "take the power"},
});
constexpr Symbol kNegation = {"-", Level::Negation, "Minus", "negate"};

// A symbol that waits for its right operand, or a bracket that waits to be closed.
struct Pending {
  const Symbol* symbol = nullptr;  // nullptr for a bracket
  Span span;                       // of the symbol, or of the callee and the bracket
  std::string_view callee = {};
  std::string_view closer = {};
  size_t first_operand = 0;
  bool has_comma = false;
};

const Symbol* find_infix(std::string_view text) {
  const auto* found = std::ranges::find(kInfix, text, &Symbol::text);
  return found == kInfix.end() ? nullptr : found;
}

bool is_callable(std::string_view name) {
  return find_operator(name) != nullptr || is_declaration(name) || is_reduction_word(name);
}

[[noreturn]] void reject_unknown_operator(const Source& source, Span span, std::string_view name) {
  source.reject(span, "unknown operator ", source.quote(span), suggestion(name, operator_list()));
}

void reject_list(const Source& source, const Phrase& phrase) {
  if (phrase.node == kNoNode) source.reject(phrase.span, "a list is not a formula");
}

// A number that is written in digits alone keeps all of them, as far as 64 bits go.
NodeId literal(Graph& graph, const Token& token) {
  const std::string_view digits = without_kind(token.text);
  const char* const last = std::to_address(digits.end());
  int64_t whole = 0;
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), last, whole);
  if (error != std::errc() || end != last) return graph.constant(token.number);
  return graph.exact_constant(whole, Numbers::Whole);
}

// Applies what `name` names to the arguments of the call. No name means a list.
Phrase evaluate(std::string_view name, const OperatorCall& call) {
  const Span span = call.span();
  const Source& source = call.source();
  if (name.empty()) return {.span = span, .list = call.integers()};
  if (is_declaration(name)) {
    const Declaration declaration = read_declaration(source, span, name, call.integers());
    return {.span = span, .node = call.scope().declare(source, declaration)};
  }
  try {
    call.scope().check_steps();
    if (std::optional<Phrase> reduction = read_named_reduction(name, call)) return *reduction;
    return {.span = span, .node = expand(*find_operator(name), call).id};
  } catch (const Error& error) {
    // The graph knows its limits but not the place in the text.
    const bool has_place = std::string_view(error.what()).find('\n') != std::string_view::npos;
    if (has_place) throw;
    source.raise(error.status(), span, error.what());
  }
}

class Parser {
 public:
  Parser(Scope& scope, const Source& source) : scope_(scope), source_(source), lexer_(source) {}

  // Any number of "name = expression;", and then the result, which may be a list.
  Phrase statements() {
    while (const std::optional<Token> name = lexer_.accept_definition()) {
      const Phrase value = expression();
      reject_list(source_, value);
      if (value.reduction) source_.reject(value.span, "a reduction can only be the whole formula");
      if (!lexer_.accept(";")) lexer_.expected("';' and then the rest of the formula");
      scope_.define(source_, *name, value.node, value.is_decimal);
    }
    Phrase result = expression();
    if (lexer_.accept(";") && !lexer_.at_end()) {
      source_.reject(result.span, "only the last expression can go without a name");
    }
    return result;
  }

 private:
  // Reads up to a semicolon or the end.
  Phrase expression() {
    do {
      while (!read_operand()) {
      }
    } while (read_continuation());
    Phrase result = std::move(operands_.back());
    operands_.clear();
    return result;
  }

  // Takes one step where an operand is due, and says whether that completed it.
  bool read_operand() {
    const Token token = lexer_.peek();
    if (token.kind == Token::Kind::Number) {
      push(lexer_.take().span, literal(scope_.graph(), token));
      operands_.back().is_literal = true;
      operands_.back().is_decimal =
          without_kind(token.text).find_first_of(".eEdD") != std::string_view::npos;
      return true;
    }
    if (token.kind == Token::Kind::Name) return read_name();
    if (closes_innermost(token)) {  // after an opening bracket or a comma
      close_bracket();
      return true;
    }
    if (token.text == "(" || token.text == "[") {
      open_bracket({}, token.span.begin);
    } else if (lexer_.accept("-")) {
      pending_.push_back({.symbol = &kNegation, .span = token.span});
    } else {
      lexer_.expected("a variable, a number or an operator");
    }
    return false;
  }

  bool read_name() {
    const Token name = lexer_.take();
    const bool is_call = lexer_.peek().text == "(";
    const bool is_variable = scope_.find(name.text) != kNoNode;
    if (is_variable && !is_call) {
      push(name.span, scope_.find(name.text));
      operands_.back().is_decimal = scope_.is_decimal(name.text);
      return true;
    }
    const bool is_known = is_callable(name.text);
    const std::string shown = source_.quote(name.span);
    if (is_known && !is_call) lexer_.expected(cat("'(' after the operator ", shown));
    if (!is_call) scope_.reject_unknown(source_, name);
    if (!is_known) {
      if (is_variable) source_.reject(name.span, shown, " is not an operator (is a '*' missing?)");
      reject_unknown_operator(source_, name.span, name.text);
    }
    open_bracket(name.text, name.span.begin);
    return false;
  }

  // Reads what follows an operand, and says whether another operand is due.
  bool read_continuation() {
    while (true) {
      const Token token = lexer_.peek();
      if (const Symbol* infix = find_infix(token.text)) {
        push_infix(*infix, lexer_.take().span);
        return true;
      }
      const bool ends = token.kind == Token::Kind::End || token.text == ";";
      if (token.kind != Token::Kind::Symbol && !ends) lexer_.expected("a symbol such as '*'");
      while (top_symbol() != nullptr) apply_symbol();
      if (pending_.empty()) {
        if (!ends) source_.reject(token.span, "unexpected '", token.text, "'", hint_for(token));
        return false;
      }
      if (ends) source_.reject(pending_.back().span, "this bracket is never closed");
      if (lexer_.accept(",")) {
        pending_.back().has_comma = true;
        return true;
      }
      if (!closes_innermost(token)) {
        source_.reject(token.span, "expected '", pending_.back().closer, "' but found '",
                       token.text, "'", hint_for(token));
      }
      close_bracket();
    }
  }

  static std::string_view hint_for(const Token& token) {
    if (token.text == "[") return " (component m of f is Elem(f,m))";
    return token.text == "=" ? " (a comparison is '==')" : "";
  }

  const Symbol* top_symbol() const { return pending_.empty() ? nullptr : pending_.back().symbol; }

  bool closes_innermost(const Token& token) const {
    return !pending_.empty() && top_symbol() == nullptr && token.text == pending_.back().closer;
  }

  void push(Span span, NodeId node) { operands_.push_back({.span = span, .node = node}); }

  void push_infix(const Symbol& symbol, Span span) {
    while (top_symbol() != nullptr && top_symbol()->level >= symbol.level &&
           symbol.level != Level::Power) {
      if (top_symbol()->level == Level::Comparison) {
        source_.reject(span, "comparisons cannot be chained: write (a<b)*(b<c)");
      }
      apply_symbol();
    }
    pending_.push_back({.symbol = &symbol, .span = span});
  }

  void apply_symbol() {
    const Pending pending = pending_.back();
    pending_.pop_back();
    const Symbol& symbol = *pending.symbol;
    const size_t first = operands_.size() - (symbol.level == Level::Negation ? 1 : 2);
    const Span span{std::min(pending.span.begin, operands_[first].span.begin),
                    operands_.back().span.end};
    if (symbol.swaps_operands) std::swap(operands_[first], operands_.back());
    apply_call(symbol.operator_name, std::string(symbol.action), first, span);
  }

  void open_bracket(std::string_view callee, size_t begin) {
    const Token bracket = lexer_.take();
    if (++depth_ > kMaxNesting) {
      source_.raise(KR_ERR_LIMIT, bracket.span,
                    cat("the nesting of brackets exceeds the limit of ", kMaxNesting));
    }
    pending_.push_back({.span = {begin, bracket.span.end},
                        .callee = callee,
                        .closer = bracket.text == "(" ? ")" : "]",
                        .first_operand = operands_.size()});
  }

  void close_bracket() {
    const Pending bracket = pending_.back();
    pending_.pop_back();
    --depth_;
    const Span span{bracket.span.begin, lexer_.take().span.end};
    const size_t first = bracket.first_operand;
    if (!bracket.callee.empty()) {
      const Span name{span.begin, span.begin + bracket.callee.size()};
      apply_call(bracket.callee, cat("apply ", source_.quote(name)), first, span);
    } else if (bracket.closer == ")" && !bracket.has_comma && operands_.size() > first) {
      operands_.back().span = span;
    } else {
      apply_call({}, "make a list", first, span);
    }
  }

  // Replaces the operands from `first` on with the result. No name means a list.
  void apply_call(std::string_view name, std::string action, size_t first, Span span) {
    const OperatorCall call(scope_, source_, span, std::move(action),
                            std::span(operands_).subspan(first));
    Phrase result = evaluate(name, call);
    result.is_decimal = std::ranges::any_of(call.arguments(), &Phrase::is_decimal) &&
                        result.node != kNoNode && scope_.graph().constant_value(result.node);
    operands_.resize(first);
    operands_.push_back(std::move(result));
  }

  Scope& scope_;
  const Source& source_;
  Lexer lexer_;
  std::vector<Phrase> operands_;
  std::vector<Pending> pending_;
  int64_t depth_ = 0;
};

Phrase read_formula(Scope& scope, const Source& source) {
  Phrase result = Parser(scope, source).statements();
  reject_list(source, result);
  if (scope.is_table(result.node)) source.reject(result.span, "a table is read with Lookup");
  for (const NodeId root : {result.node, result.weight}) {
    scope.check_no_placeholder(source, result.span, root);
  }
  return result;
}

Phrase without_reduction(const Source& source, Phrase phrase) {
  if (phrase.reduction) source.reject(phrase.span, "a reduction cannot be part of an expression");
  return phrase;
}

}  // namespace

bool is_symbol(std::string_view text) { return find_infix(text) != nullptr; }

Phrase read_call(Scope& scope, const Source& source, std::string_view name,
                 std::span<Phrase> arguments) {
  const Symbol* symbol = name == "-" && arguments.size() == 1 ? &kNegation : find_infix(name);
  if (symbol == nullptr && !(is_name(name) && is_callable(name))) {
    reject_unknown_operator(source, {0, name.size()}, name);
  }
  if (symbol != nullptr && symbol->swaps_operands) std::ranges::reverse(arguments);
  const OperatorCall call(scope, source, {0, source.text().size()},
                          symbol != nullptr ? cat(symbol->action) : cat("apply ", name), arguments);
  return without_reduction(source,
                           evaluate(symbol != nullptr ? symbol->operator_name : name, call));
}

Phrase read_fragment(Scope& scope, const Source& source) {
  return without_reduction(source, Parser(scope, source).statements());
}

ParsedFormula parse(std::string_view formula, std::string_view aliases,
                    std::optional<std::string_view> formula2) {
  const Source source(formula, "formula");
  Scope scope;
  scope.declare_all(Source(aliases, "aliases"));
  Phrase result = read_formula(scope, source);
  if (formula2) {
    const Source second(*formula2, "formula2");
    const Phrase weight = read_formula(scope, second);
    if (weight.reduction) second.reject(weight.span, "a weight cannot be a reduction");
    if (result.weight != kNoNode) second.reject(weight.span, "the formula already has a weight");
    result.weight = weight.node;
  }
  ParsedFormula parsed = std::move(scope).finish();
  parsed.term = parsed.graph.to_real(result.node);
  if (result.weight != kNoNode) parsed.weight = parsed.graph.to_real(result.weight);
  parsed.reduction = std::move(result.reduction);
  return parsed;
}

}  // namespace kr
