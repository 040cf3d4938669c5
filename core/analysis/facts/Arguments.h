//===- Arguments.h - What callers pass to a function ----------------------===//
//
// Each call is described on its own, as plain data. These records are then
// joined from callers to callees, in the same way for a module and for the
// units of a document.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_ARGUMENTS_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_ARGUMENTS_H

#include "core/base/support/LLVM.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#include <map>
#include <variant>

namespace loopmap {

/// How two buffers that a function is given may lie. Each allows what the ones
/// before it do.
enum class Overlap : uint8_t {
  /// All callers are in sight, and pass separate memory.
  Apart,
  /// No caller in sight passes memory that overlaps, but others may.
  AssumedApart,
  /// Some caller passes one memref as both. Equal subscripts then give the same
  /// element, and others never do.
  SameOrApart,
  /// Some caller may pass memrefs that share elements in any other way.
  Partial
};

/// `a` is an argument of a function, and `b` another or a global, or the other
/// way round.
Overlap getOverlap(Value a, Value b);
/// The integer that every call in sight passes as `argument`.
std::optional<int64_t> getPassedConstant(Value argument);
/// The least and the greatest integer that a call under no condition passes.
using Extremes = std::pair<int64_t, int64_t>;
std::optional<Extremes> getPassedExtremes(Value argument);
/// Whether what is known of `argument` holds for all calls, in sight or not.
bool hasOnlyKnownCallers(Value argument);

/// How a memref lies in the buffer that it is a view of.
struct ViewFit {
  enum Kind : uint8_t {
    Inside,
    /// That depends on values which are not known.
    AssumedInside,
    /// Its elements may start between two addresses that suit them.
    MayBeShifted,
    MayOverrun
  } kind = Inside;
  /// A dimension, and its first index that is sure to lie past the buffer.
  std::optional<std::pair<unsigned, int64_t>> end;

  /// Takes the worse of the two, and returns whether that is a change.
  bool join(const ViewFit &other);
  bool operator==(const ViewFit &) const = default;
};
/// The worst of the views that the calls in sight pass as `argument`.
ViewFit getPassedFit(Value argument);

/// An argument by its number, or a global by its name.
using FunctionInput = std::variant<unsigned, std::string>;

/// Past this many overlaps, an argument is taken to overlap all inputs. The
/// empty name, which no global has, then stands for them.
inline constexpr size_t maxOverlaps = 64;
inline FunctionInput getAnyInput() { return std::string(); }

/// Where a value comes from, in terms that hold outside its function.
struct ValueSource {
  SmallVector<FunctionInput, 1> inputs;
  /// Whether it is its one input, and not a view of it or one of several.
  bool isWhole = false;
  /// Whether it may also be a value of which nothing is known.
  bool isOpaque = true;
  std::optional<int64_t> constant;
  /// If its inputs lie inside their own buffers.
  ViewFit fit;
};

/// One use of a function by another.
struct CallRecord {
  /// As `getSymbolPath` gives it.
  std::string callee;
  /// Empty if the function's address is taken.
  std::optional<std::vector<ValueSource>> operands;
  /// The operands that overlap, whatever the caller itself is given.
  std::vector<std::tuple<unsigned, unsigned, Overlap>> overlaps;
  /// Whether no branch around it may keep it from running.
  bool isUnconditional = false;
};

/// What the callers in sight pass as one argument.
struct ArgumentFacts {
  std::map<FunctionInput, Overlap> overlaps;
  std::optional<int64_t> constant;
  /// Whether these facts hold for all calls.
  bool isComplete = false;
  std::optional<Extremes> extremes;
  ViewFit fit;

  bool isEmpty() const {
    return overlaps.empty() && !constant && !isComplete && !extremes &&
           fit.kind == ViewFit::Inside;
  }
};
using PassedArguments = std::vector<ArgumentFacts>;

/// A function, or other code that makes calls.
struct CallerNode {
  unsigned argumentCount = 0;
  /// Whether every use of it is among the calls of the nodes.
  bool hasOnlySeenUses = false;
  /// Each with the number of its callee's node.
  std::vector<std::pair<const CallRecord *, size_t>> calls;
};

/// Follows what is passed down all chains of calls. Gives the facts of each
/// node, or an empty list where nothing is known.
std::vector<PassedArguments> propagateArguments(ArrayRef<CallerNode> nodes);

/// Puts `facts` on an argument as an attribute, where the queries above find
/// them. `number` is that of the argument that they were found for.
void markArgument(FunctionOpInterface function, unsigned argument,
                  unsigned number, const ArgumentFacts &facts);
/// Gives the argument `to` the mark of `from`, if that has one.
void copyArgumentMark(Value from, BlockArgument to);
bool hasArgumentMarks(FunctionOpInterface function);
void removeArgumentMarks(FunctionOpInterface function);

llvm::hash_code hashFacts(const ValueSource &source);
llvm::hash_code hashFacts(const PassedArguments &arguments);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_ARGUMENTS_H
