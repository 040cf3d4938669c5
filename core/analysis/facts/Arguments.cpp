//===- Arguments.cpp - What callers pass to a function --------------------===//

#include "core/analysis/facts/Arguments.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

using namespace loopmap;

/// A dictionary. `same` and `partial` list arguments by their `number`, which a
/// copy of the argument keeps, and globals by name.
static constexpr StringLiteral passedAttrName = "loopmap.passed";

static DictionaryAttr getArgumentMark(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return {};
  auto function = dyn_cast_if_present<FunctionOpInterface>(
      argument.getOwner()->getParentOp());
  if (!function || !function.getArgAttrsAttr() ||
      argument.getArgNumber() >= function.getNumArguments())
    return {};
  return function.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(),
                                                   passedAttrName);
}

Overlap loopmap::getOverlap(Value a, Value b) {
  auto overlapsAll = [](Value value) {
    DictionaryAttr mark = getArgumentMark(value);
    return mark && mark.contains("all");
  };
  if (overlapsAll(a) || overlapsAll(b))
    return Overlap::Partial;
  if (!isa<BlockArgument>(a))
    std::swap(a, b);
  DictionaryAttr mark = getArgumentMark(a);
  if (!mark)
    return Overlap::AssumedApart;
  Attribute other;
  bool isComplete = mark.contains("complete");
  if (auto global = b.getDefiningOp<memref::GetGlobalOp>()) {
    other = global.getNameAttr().getAttr();
  } else if (DictionaryAttr ofOther = getArgumentMark(b);
             ofOther && a.getParentBlock() == b.getParentBlock()) {
    other = ofOther.get("number");
    isComplete &= ofOther.contains("complete");
  } else {
    return Overlap::AssumedApart;
  }
  auto isListed = [&](StringRef name) {
    auto list = mark.getAs<ArrayAttr>(name);
    return list && llvm::is_contained(list, other);
  };
  if (isListed("partial"))
    return Overlap::Partial;
  if (isListed("same"))
    return Overlap::SameOrApart;
  return isComplete ? Overlap::Apart : Overlap::AssumedApart;
}

std::optional<int64_t> loopmap::getPassedConstant(Value argument) {
  DictionaryAttr mark = getArgumentMark(argument);
  auto constant = mark ? mark.getAs<IntegerAttr>("constant") : nullptr;
  return constant ? constant.getValue().trySExtValue() : std::nullopt;
}

std::optional<Extremes> loopmap::getPassedExtremes(Value argument) {
  DictionaryAttr mark = getArgumentMark(argument);
  auto both = mark ? mark.getAs<DenseI64ArrayAttr>("extremes") : nullptr;
  if (!both || both.size() != 2)
    return std::nullopt;
  return Extremes(both[0], both[1]);
}

bool loopmap::hasOnlyKnownCallers(Value argument) {
  DictionaryAttr mark = getArgumentMark(argument);
  return mark && mark.contains("complete");
}

bool ViewFit::join(const ViewFit &other) {
  ViewFit before = *this;
  kind = std::max(kind, other.kind);
  if (other.end && (!end || other.end < end))
    end = other.end;
  return before != *this;
}

ViewFit loopmap::getPassedFit(Value argument) {
  DictionaryAttr mark = getArgumentMark(argument);
  auto numbers = mark ? mark.getAs<DenseI64ArrayAttr>("fit") : nullptr;
  if (!numbers || numbers.empty())
    return {};
  ViewFit fit{ViewFit::Kind(numbers[0])};
  if (numbers.size() == 3)
    fit.end = {unsigned(numbers[1]), numbers[2]};
  return fit;
}

void loopmap::markArgument(FunctionOpInterface function, unsigned argument,
                           unsigned number, const ArgumentFacts &facts) {
  if (facts.isEmpty())
    return;
  Builder builder(function.getContext());
  SmallVector<Attribute> same, partial;
  for (const auto &[input, overlap] : facts.overlaps) {
    SmallVector<Attribute> &list = overlap == Overlap::Partial ? partial : same;
    if (const auto *other = std::get_if<unsigned>(&input))
      list.push_back(builder.getIndexAttr(*other));
    else
      list.push_back(builder.getStringAttr(std::get<std::string>(input)));
  }
  NamedAttrList mark;
  mark.set("number", builder.getIndexAttr(number));
  mark.set("same", builder.getArrayAttr(same));
  mark.set("partial", builder.getArrayAttr(partial));
  if (facts.overlaps.contains(getAnyInput()))
    mark.set("all", builder.getUnitAttr());
  if (facts.constant)
    mark.set("constant", builder.getI64IntegerAttr(*facts.constant));
  if (facts.extremes)
    mark.set("extremes", builder.getDenseI64ArrayAttr(
                             {facts.extremes->first, facts.extremes->second}));
  if (facts.isComplete)
    mark.set("complete", builder.getUnitAttr());
  if (auto [kind, end] = facts.fit; kind != ViewFit::Inside)
    mark.set("fit",
             end ? builder.getDenseI64ArrayAttr({kind, end->first, end->second})
                 : builder.getDenseI64ArrayAttr({kind}));
  function.setArgAttr(argument, passedAttrName,
                      mark.getDictionary(function.getContext()));
}

void loopmap::copyArgumentMark(Value from, BlockArgument to) {
  if (DictionaryAttr mark = getArgumentMark(from))
    cast<FunctionOpInterface>(to.getOwner()->getParentOp())
        .setArgAttr(to.getArgNumber(), passedAttrName, mark);
}

bool loopmap::hasArgumentMarks(FunctionOpInterface function) {
  return llvm::any_of(function.getArguments(), getArgumentMark);
}

void loopmap::removeArgumentMarks(FunctionOpInterface function) {
  for (BlockArgument argument : function.getArguments())
    if (getArgumentMark(argument))
      function.removeArgAttr(argument.getArgNumber(), passedAttrName);
}

namespace {
/// Starts from the best case for each function that is called, and weakens its
/// facts until every call agrees with them.
class ArgumentSolver {
public:
  explicit ArgumentSolver(ArrayRef<CallerNode> nodes);
  std::vector<PassedArguments> solve();

private:
  struct State : ArgumentFacts {
    /// Whether it is not always `constant`. With neither, no call was seen yet.
    bool varies = true;
  };

  void joinOverlap(size_t callee, unsigned argument, const FunctionInput &other,
                   Overlap overlap);
  void joinValue(size_t caller, const ValueSource &source, size_t callee,
                 State &state);
  void joinExtremes(size_t caller, const ValueSource &source, size_t callee,
                    State &state);
  ViewFit getFit(size_t caller, const CallRecord &call,
                 const ValueSource &source) const;
  void joinCall(size_t caller, const CallRecord &call, size_t callee);

  ArrayRef<CallerNode> nodes;
  std::vector<std::vector<State>> states;
  /// The nodes whose calls are to be joined again.
  SetVector<size_t> pending;
};
} // namespace

ArgumentSolver::ArgumentSolver(ArrayRef<CallerNode> nodes) : nodes(nodes) {
  std::vector<bool> isCalled(nodes.size()), escapes(nodes.size());
  for (auto [caller, node] : llvm::enumerate(nodes)) {
    for (auto [call, callee] : node.calls) {
      if (!call->operands ||
          call->operands->size() != nodes[callee].argumentCount)
        escapes[callee] = true;
      else if (callee != caller)
        isCalled[callee] = true;
    }
    if (!node.calls.empty())
      pending.insert(caller);
  }
  for (auto [index, node] : llvm::enumerate(nodes)) {
    State start;
    start.varies = !isCalled[index];
    start.isComplete =
        isCalled[index] && node.hasOnlySeenUses && !escapes[index];
    states.emplace_back(node.argumentCount, start);
  }
}

void ArgumentSolver::joinOverlap(size_t callee, unsigned argument,
                                 const FunctionInput &other, Overlap overlap) {
  std::map<FunctionInput, Overlap> &overlaps =
      states[callee][argument].overlaps;
  if (overlaps.size() >= maxOverlaps && !overlaps.contains(other)) {
    if (overlaps.try_emplace(getAnyInput(), Overlap::Partial).second)
      pending.insert(callee);
    return;
  }
  Overlap &known = overlaps[other];
  if (known >= overlap)
    return;
  known = overlap;
  if (const auto *number = std::get_if<unsigned>(&other))
    joinOverlap(callee, *number, argument, overlap);
  pending.insert(callee);
}

void ArgumentSolver::joinValue(size_t caller, const ValueSource &source,
                               size_t callee, State &state) {
  std::optional<int64_t> constant = source.constant;
  bool isComplete = !source.isOpaque, varies = !constant;
  for (const FunctionInput &input : source.inputs) {
    const auto *number = std::get_if<unsigned>(&input);
    if (!number)
      continue;
    const State &given = states[caller][*number];
    isComplete &= given.isComplete;
    if (source.isWhole) {
      constant = given.constant;
      varies = given.varies;
    }
  }
  varies |= state.varies ||
            (constant && state.constant && constant != state.constant);
  isComplete &= state.isComplete;
  if (varies)
    constant.reset();
  else if (!constant)
    constant = state.constant;
  if (varies != state.varies || constant != state.constant ||
      isComplete != state.isComplete)
    pending.insert(callee);
  state.varies = varies;
  state.constant = constant;
  state.isComplete = isComplete;
}

void ArgumentSolver::joinExtremes(size_t caller, const ValueSource &source,
                                  size_t callee, State &state) {
  std::optional<Extremes> both;
  if (source.constant)
    both = {*source.constant, *source.constant};
  else if (source.isWhole && source.inputs.size() == 1)
    if (const auto *number = std::get_if<unsigned>(&source.inputs.front()))
      both = states[caller][*number].extremes;
  if (both && state.extremes)
    both = {std::min(both->first, state.extremes->first),
            std::max(both->second, state.extremes->second)};
  if (!both || both == state.extremes)
    return;
  state.extremes = both;
  pending.insert(callee);
}

ViewFit ArgumentSolver::getFit(size_t caller, const CallRecord &call,
                               const ValueSource &source) const {
  ViewFit fit = source.fit;
  for (const FunctionInput &input : source.inputs)
    if (const auto *number = std::get_if<unsigned>(&input)) {
      const ViewFit &given = states[caller][*number].fit;
      fit.join(source.isWhole ? given : ViewFit{given.kind});
    }
  if (!call.isUnconditional)
    fit.end.reset();
  return fit;
}

void ArgumentSolver::joinCall(size_t caller, const CallRecord &call,
                              size_t callee) {
  if (!call.operands || call.operands->size() != states[callee].size())
    return;
  ArrayRef<ValueSource> operands = *call.operands;
  for (auto [first, second, overlap] : call.overlaps)
    joinOverlap(callee, first, second, overlap);

  for (auto [index, source] : llvm::enumerate(operands)) {
    joinValue(caller, source, callee, states[callee][index]);
    if (call.isUnconditional)
      joinExtremes(caller, source, callee, states[callee][index]);
    if (states[callee][index].fit.join(getFit(caller, call, source)))
      pending.insert(callee);
    // Only whole memrefs keep the subscripts that they have in the caller.
    Overlap least = source.isWhole ? Overlap::SameOrApart : Overlap::Partial;
    for (const FunctionInput &input : source.inputs) {
      const auto *number = std::get_if<unsigned>(&input);
      if (!number) {
        joinOverlap(callee, index, input, least);
        continue;
      }
      // A copy, as a function that calls itself adds to its own facts.
      const std::map<FunctionInput, Overlap> given =
          states[caller][*number].overlaps;
      for (const auto &[other, overlap] : given)
        if (std::holds_alternative<std::string>(other))
          joinOverlap(callee, index, other, std::max(overlap, least));
      if (given.empty())
        continue;
      for (auto [otherIndex, otherSource] : llvm::enumerate(operands))
        for (const FunctionInput &other : otherSource.inputs)
          if (auto found = given.find(other);
              found != given.end() && otherIndex != index)
            joinOverlap(callee, index, unsigned(otherIndex),
                        otherSource.isWhole ? std::max(found->second, least)
                                            : Overlap::Partial);
    }
  }
}

std::vector<PassedArguments> ArgumentSolver::solve() {
  while (!pending.empty()) {
    size_t caller = pending.pop_back_val();
    for (auto [call, callee] : nodes[caller].calls)
      joinCall(caller, *call, callee);
  }
  std::vector<PassedArguments> passed(nodes.size());
  for (auto [facts, ofNode] : llvm::zip_equal(passed, states))
    if (!llvm::all_of(ofNode, std::mem_fn(&State::isEmpty)))
      facts.assign(ofNode.begin(), ofNode.end());
  return passed;
}

std::vector<PassedArguments>
loopmap::propagateArguments(ArrayRef<CallerNode> nodes) {
  return ArgumentSolver(nodes).solve();
}

llvm::hash_code loopmap::hashFacts(const ValueSource &source) {
  llvm::hash_code hash =
      llvm::hash_combine(source.isWhole, source.isOpaque, source.constant,
                         source.fit.kind, source.fit.end);
  for (const FunctionInput &input : source.inputs)
    hash = llvm::hash_combine(hash, std::hash<FunctionInput>()(input));
  return hash;
}

llvm::hash_code loopmap::hashFacts(const PassedArguments &arguments) {
  llvm::hash_code hash(0);
  for (const ArgumentFacts &facts : arguments) {
    hash = llvm::hash_combine(hash, facts.constant, facts.isComplete,
                              facts.extremes, facts.fit.kind, facts.fit.end);
    for (const auto &[input, overlap] : facts.overlaps)
      hash =
          llvm::hash_combine(hash, std::hash<FunctionInput>()(input), overlap);
  }
  return hash;
}
