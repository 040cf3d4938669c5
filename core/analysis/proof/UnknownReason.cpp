//===- UnknownReason.cpp - Why a proof stopped ----------------------------===//

#include "core/analysis/proof/UnknownReason.h"
#include "core/analysis/facts/Buffers.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

namespace {
struct CauseWords {
  const char *reason, *advice;
};
} // namespace

static constexpr CauseWords wordsOfCauses[] = {
#define CAUSE(name, reason, advice) {reason, advice},
#include "core/analysis/proof/UnknownReason.def"
};

void UnknownReason::add(UnknownReason next) {
  bool awaits = awaitsSolver |= next.awaitsSolver;
  if (isFinal() || !next)
    return;
  if (*this && !next.isFinal())
    needs.append(next.needs);
  else
    *this = std::move(next);
  awaitsSolver = awaits;
}

/// What is written for an op that could not be read, and so has a stand-in.
static std::optional<StringRef> getUnreadName(Operation *op) {
  StringRef name = op ? op->getName().getStringRef() : "";
  return name.consume_front("unread.") ? std::optional(name) : std::nullopt;
}

/// A value that raising or bufferizing made goes by the name of the one that it
/// hands on or views. Empty if there is none.
static std::string findWrittenName(Value value, const ValueNames &names) {
  constexpr size_t maxValues = 32;
  llvm::SmallSetVector<Value, 4> reached;
  if (value)
    reached.insert(value);
  for (size_t next = 0; next < std::min(reached.size(), maxValues); ++next) {
    Value each = reached[next];
    if (next != 0 && matchPattern(each, m_Constant()))
      continue;
    if (std::string name = names(each); !name.empty())
      return name;
    if (Value source = getViewSource(each))
      reached.insert(source);
    else
      reached.insert_range(getIncoming(each));
  }
  return "";
}

/// A number that has no name is a flag which raising has made of branches.
static const CauseWords &getWords(const UnknownReason &reason,
                                  const ValueNames &names) {
  bool isFlag = reason.cause == UnknownCause::UnknownValue && !reason.dim &&
                !getIncoming(reason.value).empty() &&
                findWrittenName(reason.value, names).empty();
  return wordsOfCauses[unsigned(isFlag ? UnknownCause::UnknownControl
                                       : reason.cause)];
}

static std::string fillIn(const char *words, const UnknownReason &reason,
                          const ValueNames &names) {
  StringRef op = getUnreadName(reason.op).value_or(
      reason.op ? reason.op->getName().getStringRef() : "kernel");
  auto getName = [&](Value value) {
    std::string name = findWrittenName(value, names);
    return name.empty() ? "an input of the " + op.str() : name;
  };
  std::string first = getName(reason.value);
  if (reason.dim)
    first = llvm::formatv("dimension {0} of {1}", *reason.dim, first);
  return llvm::formatv(/*Validate=*/false, words, op, first,
                       getName(reason.other));
}

std::string UnknownReason::describe(const ValueNames &names) const {
  std::string words = fillIn(getWords(*this, names).reason, *this, names);
  if (std::optional<StringRef> written = getUnreadName(op))
    return written->str() + " could not be read, so " + words;
  return words;
}

std::string UnknownReason::advise(const ValueNames &names) const {
  if ((cause == UnknownCause::UnknownEffects ||
       cause == UnknownCause::HiddenControl) &&
      op && !op->getDialect() && !getUnreadName(op) &&
      op->getName().getStringRef().contains('.'))
    return fillIn("say what {0} does, with the setting 'dialects' or 'ops'",
                  *this, names);
  return fillIn(getUnreadName(op) ? "write {0} in a form that MLIR 22 reads"
                                  : getWords(*this, names).advice,
                *this, names);
}
