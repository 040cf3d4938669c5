//===- AssemblyFormat.cpp - A declarative format as readers know it -------===//

#include "core/text/dialects/AssemblyFormat.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;

namespace {
class FormatRenderer {
public:
  FormatRenderer(std::string head, StringRef format,
                 function_ref<std::string(StringRef)> spell)
      : text(std::move(head)), rest(format), spell(spell) {}

  /// Goes on to the parenthesis that closes the group in hand, or to the end.
  void renderElements();

  std::string text;

private:
  void append(StringRef piece);
  StringRef takeWord();
  StringRef takeArguments();
  void renderGroup();
  void renderDirective(StringRef name);

  StringRef rest;
  function_ref<std::string(StringRef)> spell;
  bool isGlued = false, isAtHead = true;
  /// How many optional groups have begun, and have had no element yet.
  unsigned pendingGroups = 0;
};
} // namespace

/// With the spacing of MLIR's generated printers. An enum prints its own space.
void FormatRenderer::append(StringRef piece) {
  if (piece.empty())
    return;
  bool followsName = llvm::isAlnum(text.back()) || text.back() == '.';
  bool isNamedOp = isAtHead && !StringRef("#!").contains(text.front());
  bool isTight = (isGlued && !(followsName && llvm::isAlnum(piece.front()))) ||
                 StringRef("([<").contains(text.back()) ||
                 StringRef(")]>,").contains(piece.front()) ||
                 (StringRef("([<").contains(piece.front()) && followsName &&
                  !(isNamedOp && piece.front() == '<'));
  text += isTight ? "" : " ";
  for (; pendingGroups > 0; --pendingGroups)
    text += "⟨";
  text += piece;
  isGlued = isAtHead = false;
}

StringRef FormatRenderer::takeWord() {
  StringRef word = rest.take_while(
      [](char c) { return llvm::isAlnum(c) || c == '_' || c == '-'; });
  rest = rest.drop_front(word.size());
  return word;
}

/// What stands in the parentheses that come next, if any do.
StringRef FormatRenderer::takeArguments() {
  rest = rest.ltrim();
  size_t end = 0;
  for (int depth = 0; rest.starts_with('(') && end < rest.size(); ++end) {
    depth += (rest[end] == '(') - (rest[end] == ')');
    if (depth == 0)
      return std::exchange(rest, rest.drop_front(end + 1)).slice(1, end);
  }
  return "";
}

/// `(a)?`, `(a):(b)?`, or the clauses of `oilist(a | b)`.
void FormatRenderer::renderGroup() {
  ++pendingGroups;
  renderElements();
  if (rest.ltrim().starts_with(':')) {
    rest = rest.split('(').second;
    append("|");
    renderElements();
  }
  if (pendingGroups > 0)
    --pendingGroups;
  else
    text += "⟩";
}

static SmallVector<StringRef> listFormatVariables(StringRef arguments) {
  SmallVector<StringRef> names;
  for (StringRef each : llvm::drop_begin(llvm::split(arguments, '$')))
    names.push_back(
        each.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; }));
  return names;
}

void FormatRenderer::renderDirective(StringRef name) {
  auto renderOptional = [&](StringRef piece) {
    ++pendingGroups;
    append(piece);
    text += "⟩";
  };
  if (name == "attr-dict")
    return renderOptional("{...}");
  if (name == "attr-dict-with-keyword")
    return renderOptional("attributes {...}");
  if (name == "prop-dict")
    return renderOptional("<{...}>");
  if (name == "oilist" || name == "qualified") {
    rest = rest.split('(').second;
    return name == "oilist" ? renderGroup() : renderElements();
  }
  if (name == "operands" || name == "params")
    return append(spell(name));
  if (name == "regions" || name == "successors")
    return append(name == "regions" ? "{ ... }" : "^successors...");
  StringRef parser = name == "custom" ? rest.split('>').first.ltrim(" <") : "";
  if (name == "custom")
    rest = rest.split('>').second;
  StringRef arguments = takeArguments();
  SmallVector<StringRef> variables = listFormatVariables(arguments);
  if (name == "type") {
    append(
        ("type(" + (variables.empty() ? arguments : variables[0]) + ")").str());
  } else if (name == "functional-type") {
    append("(types) -> types");
  } else if (name == "struct") {
    if (variables.empty())
      return append(spell("struct"));
    for (auto [index, variable] : llvm::enumerate(variables)) {
      append(index == 0 ? "" : ",");
      append((variable + " = ...").str());
    }
  } else if (parser == "DynamicIndexList" && !variables.empty()) {
    bool isRound = arguments.contains("Paren");
    append((isRound ? "(" : "[") + spell(variables[0]) + (isRound ? ")" : "]"));
  } else if (parser == "AsyncDependencies" && !variables.empty()) {
    renderOptional("async");
    text += " ";
    isGlued = true;
    renderOptional("[" + spell(variables.back()) + "]");
  } else if (name == "custom") {
    // Only C++ knows its syntax, but it mostly reads its arguments in order.
    for (StringRef argument : llvm::split(arguments, ','))
      if (argument.trim().starts_with('$'))
        append(spell(listFormatVariables(argument).front()));
  }
}

void FormatRenderer::renderElements() {
  while (!(rest = rest.ltrim()).empty() && !rest.consume_front(")")) {
    if (rest.consume_front("`")) {
      auto [literal, after] = rest.split('`');
      rest = after;
      if (literal.trim().empty()) {
        text += literal;
        isGlued = true;
      } else if (literal != "\\n") {
        append(literal);
      }
    } else if (rest.consume_front("$")) {
      append(spell(takeWord()));
    } else if (rest.consume_front("(")) {
      renderGroup();
    } else if (rest.consume_front("|")) {
      // Each clause of a list may be left out.
      text += pendingGroups > 0 ? "" : "⟩";
      pendingGroups = 1;
    } else if (StringRef word = takeWord(); !word.empty()) {
      renderDirective(word);
    } else {
      rest = rest.drop_front();
    }
  }
}

std::string loopmap::renderFormat(std::string head, StringRef format,
                                  function_ref<std::string(StringRef)> spell) {
  FormatRenderer renderer(std::move(head), format, spell);
  renderer.renderElements();
  return std::move(renderer.text);
}

StringRef loopmap::findEquivalentFormat(StringRef op) {
  return llvm::StringSwitch<StringRef>(op)
      .Case("scf.for",
            "(`unsigned`)? `%i =` $lowerBound `to` $upperBound `step` $step "
            "(`iter_args` `(` `%carried =` $initArgs `)` `-> (types)`)? "
            "(`: type`)? $region attr-dict")
      .Case("scf.if", "$condition (`-> (types)`)? $thenRegion "
                      "(`else` $elseRegion)? attr-dict")
      .Case("scf.parallel",
            "` ` `(%i...) =` `(` $lowerBound `)` `to` ` ` `(` $upperBound `)` "
            "`step` ` ` `(` $step `)` (`init` ` ` `(` $initVals `)` "
            "`-> (types)`)? $region attr-dict")
      .Case(
          "scf.forall",
          "` ` `(%i...) in` ` ` `(` $dynamicUpperBound `)` (`shared_outs` `(` "
          "`%shared =` $outputs `)` `-> (types)`)? $region attr-dict")
      .Case("scf.while",
            "` ` (`(` `%carried =` $inits `)`)? `: (types) -> types` "
            "$before `do` $after attr-dict-with-keyword")
      .Case("affine.for",
            "`%i = lower to upper` (`step number`)? (`iter_args` `(` "
            "`%carried =` $inits `)` `-> (types)`)? $region attr-dict")
      .Case("affine.load",
            "$memref `[` $indices `]` attr-dict `:` type($memref)")
      .Case("affine.store",
            "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)")
      .Cases({"llvm.icmp", "llvm.fcmp"},
             "`\"predicate\"` $lhs `,` $rhs attr-dict `:` type($lhs)")
      .Case("arith.select",
            "$condition `,` $true_value `,` $false_value attr-dict `:` "
            "(type($condition) `,`)? type($result)")
      .Case(
          "memref.subview",
          "$source `[` $offsets `]` `[` $sizes `]` `[` $strides `]` attr-dict "
          "`:` type($source) `to` type($result)")
      .Case("vector.transfer_read",
            "$base `[` $indices `]` `,` $padding (`,` $mask)? attr-dict `:` "
            "type($base) `,` type($vector)")
      .Case("vector.transfer_write",
            "$valueToStore `,` $base `[` $indices `]` (`,` $mask)? attr-dict "
            "`:` type($valueToStore) `,` type($base)")
      .Cases({"linalg.matmul", "linalg.batch_matmul", "linalg.matvec",
              "linalg.fill", "linalg.copy", "linalg.dot"},
             "attr-dict `ins` `(` $inputs `: types` `)` `outs` `(` $outputs "
             "`: types` `)` (`-> types`)?")
      .Case("linalg.generic",
            "`{indexing_maps = [...], iterator_types = [...]}` (`ins` `(` "
            "$inputs "
            "`: types` `)`)? `outs` `(` $outputs `: types` `)` $region "
            "(`-> types`)?")
      .Case("func.func", "(`private`)? `@name(%argument: type, ...)` "
                         "(`-> types`)? attr-dict-with-keyword ($body)?")
      .Case("gpu.func",
            "`@name(%argument: type, ...)` (`workgroup(%buffer : type, ...)`)? "
            "(`private(%buffer : type, ...)`)? (`kernel`)? "
            "attr-dict-with-keyword $body")
      .Case("gpu.launch_func",
            "(`async` ` ` `[` $asyncDependencies `]`)? $kernel `blocks in` ` ` "
            "`(` "
            "$gridSizeX `,` $gridSizeY `,` $gridSizeZ `)` `threads in` ` ` `(` "
            "$blockSizeX `,` $blockSizeY `,` $blockSizeZ `)` "
            "(`dynamic_shared_memory_size` $dynamicSharedMemorySize)? "
            "(`args` `(` $kernelOperands `: types` `)`)? attr-dict")
      .Case(
          "gpu.launch",
          "(`async` `[` $asyncDependencies `]`)? `blocks(%bx, %by, %bz) in` ` "
          "` "
          "`(%gx =` $gridSizeX `, %gy =` $gridSizeY `, %gz =` $gridSizeZ `)` "
          "`threads(%tx, %ty, %tz) in` ` ` `(%sx =` $blockSizeX `, %sy =` "
          "$blockSizeY `, %sz =` $blockSizeZ `)` (`dynamic_shared_memory_size` "
          "$dynamicSharedMemorySize)? (`workgroup(%buffer : type, ...)`)? "
          "$body attr-dict")
      .Default("");
}
