//===- Scanner.cpp - Cuts a text into top-level items ---------------------===//

#include "core/text/source/Scanner.h"

#include "core/text/syntax/Dumps.h"
#include "core/text/syntax/Escapes.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/Support/xxhash.h"

using namespace loopmap;

/// A constant this long is left out of the units that only name its owner.
static constexpr size_t largeConstantSize = 256 << 10;

/// How far past a token the scan reads, to tell an unknown function or module.
static constexpr size_t signatureLookahead = 256;

struct Scanner::State {
  Item item;
  SmallString<32> openBrackets;
  size_t operators = 0;
  bool isFunction = false;
  /// Whether it is an unknown op that has so far used no value.
  bool mayBeWrapper = false;
  bool isCalledModule = false;
  /// Whether the token just read was the item's last.
  bool isComplete = false;

  /// A function's body, after the arguments of its entry block.
  std::optional<size_t> bodyBegin, bodyEnd;
  size_t bodyDepth = 0;
  bool inBlockHeader = false;

  /// The brace balance outside the parallel loop, and the launch, being read.
  std::optional<int32_t> loopDepth, launchDepth;

  std::optional<size_t> constantBegin;
  size_t constantDepth = 0;
  /// Whether the line so far is a constant op, directly in a function's body.
  bool inConstantOp = false;
  bool inResults = false;
  /// Whether the last word was `sym_name`.
  bool expectsSymbolName = false;

  void elide(TextRange range, Item::Elision elision) {
    item.elision = elision;
    item.elided = {range.begin - item.range.begin,
                   range.end - item.range.begin};
  }
  void exceed(Excess excess, const Token &token) {
    if (item.excess != Excess::None)
      return;
    item.excess = excess;
    item.excessOffset = token.range.begin - item.range.begin;
  }
};

Name Name::get(StringRef spelling) {
  bool isSymbol = spelling.starts_with('@') || spelling.starts_with('"');
  StringRef bare = isSymbol ? spelling.ltrim('@').trim('"') : spelling;
  uint64_t hash = isSymbol && bare.contains('\\')
                      ? llvm::xxh3_64bits(unescape(
                            spelling.ltrim('@').drop_front().drop_back()))
                      : llvm::xxh3_64bits(bare);
  return {(hash + isSymbol) | 1ULL << 63, 0,
          static_cast<uint32_t>(spelling.size()), isSymbol};
}

Scanner::Scanner(StringRef text, size_t offset, Markers markers)
    : text(text), markers(markers), lexer(text, offset), token(lex()),
      following(lex()) {}

LLVM_ATTRIBUTE_ALWAYS_INLINE Token Scanner::lex() {
  Token next = lexer.next();
  while (next.kind == Token::ChunkMarker && markers == Markers::AreComments &&
         !DumpHeader::read(getSpelling(next)))
    next = lexer.next();
  return next;
}

void Scanner::advance() {
  previous = token;
  token = following;
  following = lex();
}

/// Whether `text` starts as `acme.kernel private @k(%a: i32` or
/// `acme.kernel @k() {` does.
static bool startsUnknownFunction(StringRef text) {
  text = text.take_front(signatureLookahead);
  Lexer lexer(text);
  if (!isDownstreamName(lexer.next().range.in(text)))
    return false;
  Token token = lexer.next();
  while (token.kind == Token::Word && !token.startsLine)
    token = lexer.next();
  if (token.kind != Token::SymbolName || !lexer.next().is('('))
    return false;
  Token first = lexer.next(), second = lexer.next();
  if (first.is(')'))
    return (second.is('{') && lexer.next().startsLine) ||
           second.kind == Token::Arrow;
  return first.kind == Token::ValueName && second.is(':') &&
         first.range.end == second.range.begin;
}

/// Whether the text after a `{` starts as the body of a module does, with an op
/// on a new line that has neither results nor operands.
static bool startsWrapperBody(StringRef text) {
  text = text.take_front(signatureLookahead);
  Lexer lexer(text);
  Token name = lexer.next(), next = lexer.next();
  StringRef op = name.range.in(text);
  // Comments may fill all that is read.
  if (name.kind == Token::End)
    return text.contains("//");
  return name.kind == Token::Word && (op.contains('.') || op == "module") &&
         text.take_front(name.range.begin).find_first_of("\r\n") !=
             StringRef::npos &&
         next.kind != Token::ValueName && !next.is('=') && !next.is(',');
}

std::optional<Item::Kind> Scanner::getKindStartingHere() const {
  StringRef op = getSpelling(token);
  bool hasOperands = following.kind == Token::ValueName;
  switch (token.kind) {
  case Token::ChunkMarker:
    return Item::ChunkMarker;
  case Token::MetadataBegin:
    return Item::Metadata;
  case Token::AliasName:
    return following.is('=') ? std::optional(Item::Alias) : std::nullopt;
  case Token::ValueName:
    return Item::Other;
  case Token::String:
    if (!following.is('('))
      return std::nullopt;
    op = op.trim('"');
    hasOperands = !text.substr(following.range.end).starts_with(')');
    break;
  case Token::Word:
    break;
  default:
    return token.is('}') ? std::optional(Item::WrapperEnd) : std::nullopt;
  }
  if (op == "module" || op == "builtin.module" || op == "gpu.module")
    return Item::WrapperBegin;
  if (!hasOperands && (isFunctionName(op) || op.ends_with(".global") ||
                       op == "transform.named_sequence"))
    return Item::Symbol;
  if ((following.kind == Token::SymbolName || following.kind == Token::Word) &&
      startsUnknownFunction(text.substr(token.range.begin)))
    return Item::Symbol;
  if (token.kind == Token::String || op.contains('.'))
    return Item::Other;
  return std::nullopt;
}

bool Scanner::endsBeforeToken(State &state) const {
  Item &item = state.item;
  if (state.isComplete || atEnd() || token.kind == Token::ChunkMarker)
    return true;

  // Inside brackets, only indentation can tell that a closer is missing.
  if (!state.openBrackets.empty()) {
    if (!token.startsLine || !item.startsLine || token.indent > item.indent)
      return false;
    std::optional<Item::Kind> kind = getKindStartingHere();
    if (!kind || kind == Item::Other ||
        (kind == Item::WrapperEnd && token.indent == item.indent))
      return false;
    item.endsInsideBraces = item.braceBalance > 0;
    return true;
  }

  std::optional<Item::Kind> kind = getKindStartingHere();
  bool isAwaited =
      previous.is('=') || previous.is(':') || previous.kind == Token::Arrow;
  if (kind && item.kind == Item::Other) {
    if (kind == Item::Other || kind == Item::WrapperBegin)
      return !isAwaited && (token.startsLine || previous.is('}'));
    return kind != Item::Symbol || !previous.is('=');
  }
  // In `acme.func @f(%a: f32) -> %a`, the result is tied to an argument.
  if (token.kind == Token::ValueName && previous.kind == Token::Arrow &&
      !following.is('='))
    return false;
  // In `memref.global @g : !type = dense<1>`, no alias is defined.
  if (kind)
    return kind != Item::Alias || token.startsLine || !previous.is(':');

  // Whatever a log puts after a dump, it starts after an empty line.
  if (token.startsLine && token.indent == 0 && !isAwaited && !token.is('{') &&
      getSpelling(token) != "loc" &&
      (previous.is('}') || previous.is(')') || previous.is('>')) &&
      text.slice(previous.range.end, token.range.begin).count('\n') > 1 &&
      !token.is(':') && token.kind != Token::Arrow &&
      getSpelling(token) != "attributes")
    return true;

  // A half-typed word on a new line must not break the item above it.
  bool isClosed = item.kind == Item::Alias || item.kind == Item::WrapperEnd ||
                  state.bodyEnd;
  return isClosed && token.startsLine && token.kind == Token::Word &&
         !isAwaited && getSpelling(token) != "loc";
}

void Scanner::readBracket(State &state) const {
  Item &item = state.item;
  SmallString<32> &open = state.openBrackets;
  auto close = [&](char opener) {
    // Only a brace closes a brace; any other closer stops at one.
    size_t index = open.str().rfind(opener);
    if (index != StringRef::npos && !open.substr(index + 1).contains('{'))
      open.truncate(index);
  };
  auto push = [&] {
    if (open.size() < maxNesting)
      open.push_back(token.character);
    else
      state.exceed(Excess::Nesting, token);
  };

  switch (token.character) {
  case '{':
    ++item.braceBalance;
    if (item.isGeneric
            ? open == "(" && previous.is('(')
            : open.empty() && getSpelling(previous) != "attributes") {
      if (state.mayBeWrapper && (item.name || state.isCalledModule) &&
          startsWrapperBody(text.substr(token.range.end)))
        item.kind = Item::WrapperBegin;
      // Only the first region can be a wrapper's body.
      state.mayBeWrapper &= !following.startsLine;
      state.isComplete = item.kind == Item::WrapperBegin;
      if (state.isFunction && !following.is('}')) {
        state.bodyBegin = token.range.end;
        state.bodyEnd.reset();
        state.bodyDepth = open.size();
        state.inBlockHeader =
            item.isGeneric && following.kind == Token::BlockName;
      }
    }
    return push();
  case '}':
    --item.braceBalance;
    close('{');
    // `}>` ends the properties of a generic op, which precede its body.
    for (std::optional<int32_t> *depth : {&state.loopDepth, &state.launchDepth})
      if (*depth >= item.braceBalance && !following.is('>'))
        depth->reset();
    if (state.bodyBegin && !state.bodyEnd && open.size() == state.bodyDepth)
      state.bodyEnd = token.range.begin;
    return;
  case ':':
    if (state.inBlockHeader && open.size() == state.bodyDepth + 1) {
      state.inBlockHeader = false;
      state.bodyBegin = token.range.end;
    }
    return;
  case '<':
    if (following.is('='))
      return;
    if (getSpelling(previous) == "dense") {
      state.constantBegin = previous.range.begin;
      state.constantDepth = open.size();
    }
    return push();
  case '>':
    if (!open.empty() && open.back() == '<')
      open.pop_back();
    if (state.constantBegin && open.size() == state.constantDepth)
      endConstant(state);
    return;
  case '(':
  case '[':
    return push();
  case ')':
    return close('(');
  case ']':
    return close('[');
  default:
    return;
  }
}

void Scanner::endConstant(State &state) const {
  TextRange value{*std::exchange(state.constantBegin, {}), token.range.end};
  if (value.end - value.begin <= largeConstantSize)
    return;
  state.elide(value, Item::LargeConstant);
  if (!state.inConstantOp)
    return;
  // Any other type may need aliases, or be one that a kernel can use.
  Lexer type(text, value.end);
  if (!type.next().is(':') || getSpelling(type.next()) != "tensor" ||
      !type.next().is('<') || type.next().kind != Token::Number)
    return;
  Token last = type.next();
  size_t start = state.item.range.begin;
  if (last.is('>'))
    state.item.constants.push_back(
        {{value.begin - start, value.end - start},
         last.range.end - start,
         llvm::xxh3_64bits(text.slice(value.begin, last.range.end))});
}

void Scanner::readName(State &state) const {
  Item &item = state.item;
  StringRef spelling = getSpelling(token);
  auto makeName = [&] {
    Name name = Name::get(spelling);
    name.offset = token.range.begin - item.range.begin;
    name.isNested =
        name.isSymbol && text.take_front(previous.range.end).ends_with("::");
    name.isInKernel = state.loopDepth || state.launchDepth;
    return name;
  };

  switch (token.kind) {
  case Token::AliasName:
    if (item.kind == Item::Alias && !item.name)
      item.name = makeName();
    else if (!spelling.contains('.') && !following.is('<'))
      item.references.push_back(makeName());
    return;
  case Token::SymbolName: {
    Name name = makeName();
    if (!item.name && state.openBrackets.empty() &&
        text[item.range.begin + item.indent] != '%')
      item.name = name;
    else
      item.references.push_back(name);
    return;
  }
  case Token::ValueName:
    state.mayBeWrapper = false;
    if (state.inResults)
      item.results.push_back(makeName());
    return;
  case Token::Word:
    state.expectsSymbolName =
        !item.name && item.braceBalance <= 1 && spelling == "sym_name";
    return;
  case Token::String:
    if (std::exchange(state.expectsSymbolName, false) && previous.is('='))
      item.name = makeName();
    return;
  default:
    return;
  }
}

void Scanner::readWord(State &state) const {
  Item &item = state.item;
  StringRef word = getSpelling(token).trim('"');
  item.hasMappingScript |= word.starts_with("transform.gpu.map_");
  item.hasForall |= word == "scf.forall";
  // Both take a resource in place of their elements.
  if (word == "arith.constant" || word == "tosa.const")
    state.inConstantOp = state.bodyBegin && !state.bodyEnd &&
                         state.openBrackets.size() == state.bodyDepth + 1;
  if (!state.loopDepth && (word == "scf.parallel" || word == "scf.forall" ||
                           word == "affine.parallel")) {
    item.kernels.push_back(token.range.begin - item.range.begin);
    state.loopDepth = item.braceBalance;
  }
  if (word.starts_with("gpu.") || word.starts_with("nvvm.read.") ||
      word.starts_with("rocdl.work"))
    readGpuOp(state, word);
}

void Scanner::readGpuOp(State &state, StringRef name) const {
  Item &item = state.item;
  item.hasLaunchFunc |= name == "gpu.launch_func";
  item.registersMemory |= name == "gpu.host_register";
  if (state.loopDepth || state.launchDepth)
    return;
  if (name == "gpu.launch") {
    item.kernels.push_back(token.range.begin - item.range.begin);
    state.launchDepth = item.braceBalance;
  } else if (state.isFunction && !item.seemsDeviceFunction() &&
             (name == "gpu.func" || name == "gpu.kernel" ||
              name.ends_with("_id") || !name.starts_with("gpu."))) {
    item.kernels.insert(item.kernels.begin(), item.indent);
  }
}

/// Each operator of an affine expression takes the parser one call deeper.
void Scanner::readOperator(State &state) const {
  bool isOperator = token.is('+') || token.is('-') || token.is('*');
  if (token.kind == Token::Word) {
    StringRef word = getSpelling(token);
    isOperator = word == "mod" || word == "floordiv" || word == "ceildiv";
  }
  if (isOperator && ++state.operators > maxOperators)
    state.exceed(Excess::Operators, token);
  else if (token.is(',') || token.is('=') || token.is(':') || token.is('{'))
    state.operators = 0;
}

static bool isFileLocation(StringRef alias) {
  auto skip = [&](size_t most, auto isPart) {
    size_t length = alias.take_while(isPart).size();
    alias = alias.drop_front(length);
    return length > 0 && length <= most;
  };
  constexpr size_t any = StringRef::npos, maxDigits = 9;
  auto isInPath = [](uint8_t c) { return c >= ' ' && c != '"' && c != '\\'; };
  return alias.consume_front("#loc") && skip(any, llvm::isDigit) &&
         alias.consume_front(" = loc(\"") && skip(any, isInPath) &&
         alias.consume_front("\":") && skip(maxDigits, llvm::isDigit) &&
         alias.consume_front(":") && skip(maxDigits, llvm::isDigit) &&
         alias == ")";
}

Item Scanner::next() {
  State state;
  Item &item = state.item;
  item.kind = getKindStartingHere().value_or(Item::Other);
  item.range.begin = getOffset();
  item.startsLine = token.startsLine;
  item.indent = token.indent;
  item.isGeneric = token.kind == Token::String;
  StringRef op = getSpelling(token).trim('"');
  state.isFunction = item.kind == Item::Symbol &&
                     (isFunctionName(op) ||
                      (isDownstreamName(op) && !op.ends_with(".global")));
  state.mayBeWrapper = item.kind == Item::Other && token.kind == Token::Word &&
                       isDownstreamName(op);
  state.isCalledModule = op.ends_with("module");
  state.inResults = token.kind == Token::ValueName;
  previous = {};

  do {
    state.inConstantOp &= !token.startsLine;
    state.inResults &= !token.is('=');
    if (token.kind == Token::Punctuation) {
      readBracket(state);
    } else if (token.kind == Token::MetadataBegin) {
      state.openBrackets.push_back('#');
    } else if (token.kind == Token::MetadataEnd) {
      state.isComplete = item.kind == Item::Metadata;
    } else if (token.kind == Token::ChunkMarker) {
      state.isComplete = true;
    } else {
      readName(state);
    }
    if (token.kind == Token::Word || token.kind == Token::String)
      readWord(state);
    if (token.kind == Token::Word || token.kind == Token::Punctuation)
      readOperator(state);
    advance();
    // Most tokens stand within a line, inside brackets, where no item ends.
  } while ((!state.isComplete && !token.startsLine && !atEnd() &&
            !state.openBrackets.empty()) ||
           !endsBeforeToken(state));

  item.range.end = previous.range.end;
  item.lookahead = following.range.end + signatureLookahead;
  if (item.kind == Item::WrapperBegin && !state.isComplete)
    item.kind = Item::Other;
  if (state.bodyBegin)
    state.elide({*state.bodyBegin, state.bodyEnd.value_or(item.range.end)},
                state.bodyEnd ? Item::Body : Item::UnclosedBody);

  if (item.excess != Excess::None)
    item.constants.clear();

  StringRef written = item.range.in(text);
  item.isDumpHeader =
      item.kind == Item::ChunkMarker && DumpHeader::read(written.ltrim());
  item.seemsLog = item.kind == Item::Other &&
                  !written.ltrim().starts_with('%') &&
                  !written.contains("\n}") && !written.ends_with('}');
  item.isFileLocation = item.kind == Item::Alias && isFileLocation(written);
  item.hash = item.declarationHash = llvm::xxh3_64bits(written);
  if (item.elision != Item::Nothing)
    item.declarationHash =
        llvm::hash_combine(written.take_front(item.elided.begin),
                           written.drop_front(item.elided.end), item.elision);
  return std::move(item);
}
