//===- Induction.cpp - Compares two dataflow graphs, for all sizes --------===//
//
// Going back from the outputs, it collects for each pair of operations the
// instances that must be equal. In a recurrence those keep growing, so they are
// widened to their affine hull. If the sets become stable, and each pair has
// one operator and equal leaves, the values are equal by induction on the run.
// The method is known from the work of Verdoolaege, Janssens and Bruynooghe.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/equivalence/Dataflow.h"
#include "core/analysis/equivalence/Provers.h"

#include "llvm/ADT/ScopeExit.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

#include <isl/point.h>

using namespace loopmap;
using namespace loopmap::equivalence;

namespace {
class Induction {
public:
  explicit Induction(const OperatorTable &operators) : operators(operators) {}

  bool matches(const FlowOutput &first, const FlowOutput &second);

  /// After it has said no: the sizes at which the two may differ.
  Set suspects;

private:
  using NodePair = std::pair<FlowNode *, FlowNode *>;

  bool refuse(const Map &instances);
  bool areAlike(const FlowNode &first, const FlowNode &second) const;
  bool mayMatch(const Origins &first, const Origins &second) const;
  bool require(const Origins &first, const Origins &second, const Map &pairs);
  bool requireOperands(FlowNode &first, FlowNode &second, const Map &pairs);

  const OperatorTable &operators;
  /// The instances, and how often they were widened.
  DenseMap<NodePair, std::pair<Map, unsigned>> required;
  SetVector<NodePair> pending;
  DenseSet<FlowNode *> resolved;
};
} // namespace

/// isl counts its steps, so the limit gives one answer on all machines.
static constexpr unsigned long mostIslOperations = 15'000'000;
static constexpr size_t mostCasesOfSizes = 64;

bool Induction::refuse(const Map &instances) {
  suspects = isl_set_from_params(isl_map_params(instances.copy()));
  return false;
}

bool Induction::areAlike(const FlowNode &first, const FlowNode &second) const {
  if (first.kind != second.kind || first.kind == FlowNode::Undefined)
    return false;
  if (first.kind == FlowNode::Leaf)
    return first.key == second.key;
  const Operator &wanted = operators[first.id], &given = operators[second.id];
  return wanted.exact == given.exact &&
         mayStandFor(given.liberties, wanted.liberties);
}

bool Induction::mayMatch(const Origins &first, const Origins &second) const {
  return llvm::any_of(first, [&](const Origin &a) {
    return llvm::any_of(
        second, [&](const Origin &b) { return areAlike(*a.node, *b.node); });
  });
}

/// Keeps the equations that hold for both, and at first also the inequalities
/// of `known` that still hold, which may say how an id is split.
static Map widen(const Map &known, const Map &more, unsigned timesBefore) {
  constexpr unsigned mostCarefulTimes = 8;
  Map both = known | more;
  Map hull = isl_map_from_basic_map(isl_map_affine_hull(both.copy()));
  if (timesBefore >= mostCarefulTimes)
    return hull;
  return hull &
         Map(isl_map_from_basic_map(isl_map_unshifted_simple_hull_from_map_list(
             both.copy(), isl_map_list_from_map(known.copy()))));
}

/// No instance may go unchecked for want of an origin.
static bool coverAll(const Origins &origins, Set instances) {
  for (const Origin &origin : origins)
    instances = instances - Set(isl_map_domain(origin.instances.copy()));
  return isEmpty(instances);
}

bool Induction::require(const Origins &first, const Origins &second,
                        const Map &pairs) {
  for (const Origin &a : first) {
    Map half = compose(reverse(a.instances), pairs);
    if (isEmpty(half))
      continue;
    for (const Origin &b : second) {
      Map instances = compose(half, b.instances);
      if (isEmpty(instances))
        continue;
      if (!instances || !areAlike(*a.node, *b.node))
        return refuse(instances);
      if (a.node->kind == FlowNode::Leaf) {
        Map others =
            instances - isl_map_identity(isl_map_get_space(instances.get()));
        if (!isEmpty(others))
          return refuse(others);
        continue;
      }
      auto &[known, widenings] = required[{a.node, b.node}];
      if (known && isl_map_is_subset(instances.get(), known.get()) > 0)
        continue;
      if (known)
        instances = widen(known, instances, widenings++) &
                    relateAll(a.node->domain, b.node->domain);
      known = coalesce(Map(isl_map_detect_equalities(instances.copy())));
      pending.insert({a.node, b.node});
    }
  }
  return true;
}

bool Induction::requireOperands(FlowNode &first, FlowNode &second,
                                const Map &pairs) {
  for (FlowNode *node : {&first, &second})
    if (resolved.insert(node).second)
      for (Origins &operand : node->operands) {
        operand = resolveCopies(operand);
        if (!coverAll(operand, node->domain))
          return refuse(pairs);
      }
  ArrayRef<Origins> ours = first.operands, theirs = second.operands;
  if (operators[first.id].isCommutative() &&
      !(mayMatch(ours[0], theirs[0]) && mayMatch(ours[1], theirs[1])))
    return require(ours[0], theirs[1], pairs) &&
           require(ours[1], theirs[0], pairs);
  return llvm::all_of(llvm::seq(ours.size()), [&](size_t at) {
    return require(ours[at], theirs[at], pairs);
  });
}

bool Induction::matches(const FlowOutput &first, const FlowOutput &second) {
  const Map &any = first.value.front().instances;
  Set elements = isl_map_domain(any.copy());
  Origins wanted = resolveCopies(first.value),
          given = resolveCopies(second.value);
  if (!coverAll(wanted, elements) || !coverAll(given, elements))
    return refuse(any);
  if (first.mayHaveGaps)
    llvm::erase_if(wanted, [](const Origin &origin) {
      return origin.node->kind == FlowNode::Undefined;
    });
  if (!require(wanted, given, isl_set_identity(elements.copy())))
    return false;
  // The oldest first, so that a pair has all its instances before it goes on.
  while (!pending.empty()) {
    NodePair next = pending.front();
    pending.erase(pending.begin());
    if (!requireOperands(*next.first, *next.second, Map(required[next].first)))
      return false;
  }
  return true;
}

/// Arguments for a run, at small sizes among `sizes`.
static std::vector<std::string>
chooseSuspects(const Set &sizes, TypeRange types, const ProofOptions &options) {
  int count = isl_set_dim(sizes.get(), isl_dim_param);
  Set positive = sizes;
  for (int number = 0; number < count; ++number)
    for (int least : {1, 0})
      if (Set above = isl_set_lower_bound_si(positive.copy(), isl_dim_param,
                                             number, least);
          !isEmpty(above)) {
        positive = above;
        break;
      }
  positive = isl_set_move_dims(positive.copy(), isl_dim_set, 0, isl_dim_param,
                               0, count);
  for (int number = 0; number < count; ++number)
    positive = isl_set_lower_bound_si(positive.copy(), isl_dim_set, number,
                                      -(1 << 30));
  isl_point *point = isl_set_sample_point(isl_set_lexmin(positive.copy()));
  llvm::scope_exit freeing([&] { isl_point_free(point); });
  if (isl_point_is_void(point) != isl_bool_false)
    return {};
  int next = 0;
  auto getNext = [&] {
    isl_val *value = isl_point_get_coordinate_val(point, isl_dim_set, next++);
    std::string text = std::to_string(isl_val_get_num_si(value));
    isl_val_free(value);
    return text;
  };
  std::vector<std::string> suspects;
  for (auto [number, argument, type] :
       llvm::enumerate(options.arguments, types)) {
    SmallVector<std::string> parts;
    if (type.isIntOrIndex() && !argument.integer)
      parts.push_back(getNext());
    if (ShapedType::isDynamicShape(argument.shape))
      for (int64_t size : argument.shape)
        parts.push_back(ShapedType::isDynamic(size) ? getNext()
                                                    : std::to_string(size));
    if (!parts.empty())
      suspects.push_back(std::to_string(number) + "=" + llvm::join(parts, "x"));
  }
  return suspects;
}

/// For sizes at which the first function is defined.
static EqualityProof proveForSizes(const ProofTask &task, const Set &sizes,
                                   bool &mayLaunchIllegally) {
  const ProofOptions &options = task.options;
  auto suspect = [&](const Twine &obstacle, const Set &where) {
    return EqualityProof{
        .obstacle = obstacle.str(),
        .suspectsDifference = true,
        .suspects = chooseSuspects(
            where, func::FuncOp(task.programs[0].function).getArgumentTypes(),
            options)};
  };
  std::array<std::unique_ptr<Dataflow>, 2> flows;
  for (auto [number, flow, side] : llvm::enumerate(flows, options.sides)) {
    flow = buildDataflow(task.programs[number], task.operators, options, sizes,
                         /*isReference=*/number == 0);
    if (!flow->obstacle.empty())
      return {.obstacle = ("in " + side + ", " + flow->obstacle).str()};
    if (!isEmpty(flow->invalid))
      return suspect("in " + side + ", " + flow->fault, flow->invalid);
    if (const FlowBuffer *buffer = findRace(*flow))
      return {.obstacle =
                  ("in " + side + ", two threads or iterations may race on " +
                   buffer->name)
                      .str()};
  }
  mayLaunchIllegally |= flows[1]->mayLaunchIllegally;
  Induction induction(task.operators);
  for (auto [first, second] : llvm::zip(flows[0]->outputs, flows[1]->outputs)) {
    for (auto [a, b] : llvm::zip(first.sizes, second.sizes))
      if (Set others = sizes - whereEqual(a, b); !isEmpty(others))
        return suspect("the two sides may disagree on the shape of " +
                           first.label,
                       others);
    if (first.alias && second.alias
            ? first.alias->buffer->contents->key !=
                      second.alias->buffer->contents->key ||
                  !isEmpty(first.alias->elements - second.alias->elements)
            : first.alias != second.alias)
      return {.obstacle = "the two sides disagree on which buffer a result is"};
    if (!induction.matches(first, second))
      return suspect(first.label +
                         " may be computed in another way, or in another order",
                     induction.suspects);
  }
  return {.holds = true};
}

static EqualityProof proveByCases(const ProofTask &task,
                                  const IslContext &isl) {
  const Program &first = task.programs[0];
  Set sizes = makeSizes(isl, func::FuncOp(first.function).getArgumentTypes(),
                        task.options);
  std::unique_ptr<Dataflow> flow = buildDataflow(
      first, task.operators, task.options, sizes, /*isReference=*/true);
  std::string inFirst = "in " + task.options.sides[0].str() + ", ";
  if (!flow->obstacle.empty())
    return {.obstacle = inFirst + flow->obstacle};
  Set valid = coalesce(sizes - flow->invalid);
  if (isEmpty(valid))
    return {.obstacle = inFirst + flow->fault};

  // Convex sets of sizes keep the sets of instances simple.
  std::vector<Set> cases;
  isl_set_foreach_basic_set(
      valid.get(),
      [](isl_basic_set *part, void *user) {
        static_cast<std::vector<Set> *>(user)->emplace_back(
            isl_set_from_basic_set(part));
        return isl_stat_ok;
      },
      &cases);
  if (cases.size() > mostCasesOfSizes)
    return {.obstacle = "the valid sizes fall into too many cases"};
  bool mayLaunchIllegally = false;
  for (const Set &each : cases)
    if (EqualityProof proof = proveForSizes(task, each, mayLaunchIllegally);
        !proof.holds)
      return proof;

  EqualityProof proof{.holds = true};
  if (!flow->fault.empty())
    proof.assumes.push_back(inFirst +
                            "sizes fit and no access leaves its buffer");
  proof.assumes.emplace_back("no index overflows 64 bits");
  if (mayLaunchIllegally)
    proof.assumes.emplace_back("each launch has a size that the target allows");
  return proof;
}

EqualityProof equivalence::proveForAllSizes(const ProofTask &task) {
  IslContext isl(mostIslOperations / (task.options.isHurried ? 8 : 1));
  EqualityProof proof = proveByCases(task, isl);
  if (isl.hasFailed())
    return {.obstacle =
                isl_ctx_last_error(isl.get()) == isl_error_quota
                    ? "the sets of iterations grew too complex"
                    : "isl failed: " +
                          std::string(isl_ctx_last_error_msg(isl.get()))};
  return proof;
}
