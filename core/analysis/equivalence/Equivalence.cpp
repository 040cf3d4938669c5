//===- Equivalence.cpp - Proves that two functions agree on all data ------===//

#include "core/analysis/equivalence/Equivalence.h"

#include "core/analysis/equivalence/Executor.h"
#include "core/analysis/equivalence/Provers.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using namespace loopmap::equivalence;
using llvm::formatv;

static std::string describeElement(const SymbolicOutput &output,
                                   size_t scalar) {
  if (output.shape.empty())
    return output.label;
  int64_t lanes =
      int64_t(output.scalars.size()) / llvm::product_of(output.shape);
  SmallVector<int64_t> indices =
      delinearize(int64_t(scalar) / lanes, computeSuffixProduct(output.shape));
  return formatv("{0}[{1}]", output.label,
                 llvm::make_range(indices.begin(), indices.end()));
}

static EqualityProof compareExecutions(const Execution &first,
                                       const Execution &second,
                                       const TermTable &terms,
                                       const ProofOptions &options) {
  auto differ = [](const Twine &obstacle) {
    return EqualityProof{.obstacle = obstacle.str(),
                         .suspectsDifference = true};
  };
  if (first.outputs.size() != second.outputs.size())
    return differ("the two sides write different globals");
  TermMatcher matcher(terms);
  for (auto [wanted, given] : llvm::zip(first.outputs, second.outputs)) {
    if (wanted.label != given.label || wanted.shape != given.shape)
      return differ("the two sides disagree on the shape of " + wanted.label);
    if (wanted.alias != given.alias)
      return {.obstacle = "the two sides disagree on which buffer " +
                          wanted.label + " is"};
    for (auto [scalar, a, b] : llvm::enumerate(wanted.scalars, given.scalars)) {
      if (a == undefinedTerm && wanted.mayHaveGaps)
        continue;
      if (terms[a].isTainted)
        return {.obstacle =
                    formatv("in {0}, {1} may depend on a value that is "
                            "not defined",
                            options.sides[0], describeElement(wanted, scalar))};
      if (matcher.matches(a, b))
        continue;
      return differ(describeElement(wanted, scalar) +
                    (matcher.differsInRounding() && !options.reassociates &&
                             isa<FloatType>(terms.getType(a))
                         ? " is computed in another order, or with other "
                           "fastmath flags; --reassociate allows any order"
                         : " is computed in another way"));
    }
  }
  for (auto [condition, path] : second.requirements)
    if (!first.requirements.contains({condition, path}) &&
        !first.requirements.contains({condition, noTerm}))
      return {.obstacle = formatv("an index, a divisor or an assertion in {0} "
                                  "may be invalid for some data",
                                  options.sides[1])};
  return {.holds = true};
}

static bool hasOpenLayout(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return hasOpenStrides(type) ||
         (memref && ShapedType::isDynamic(memref.getStridesAndOffset().second));
}

EqualityProof equivalence::proveByExecution(const ProofTask &task,
                                            bool &isBeyondIt) {
  TermTable terms(task.operators);
  GlobalNumbers globals;
  TypeRange layouts =
      func::FuncOp(task.programs[0].function).getArgumentTypes();
  // An open layout is run as a dense one, which stands for all others only if
  // no op can tell them apart.
  if (llvm::any_of(layouts, hasOpenLayout))
    for (const Program &program : task.programs)
      for (const Instruction &op : program.instructions)
        if (op.code == Code::Reinterpret ||
            (op.code == Code::Assert && isa<memref::CastOp>(op.op))) {
          isBeyondIt = true;
          return {.obstacle =
                      "an argument's layout is open, and an op depends on it"};
        }
  std::array<Execution, 2> runs;
  for (auto [run, program, side] :
       llvm::zip(runs, task.programs, task.options.sides)) {
    run = Executor(program, terms, globals, task.options).run(layouts);
    isBeyondIt = run.needsSizes || run.isTooLarge;
    if (!run.obstacle.empty())
      return {.obstacle = ("in " + side + ", " + run.obstacle).str()};
  }
  EqualityProof proof =
      compareExecutions(runs[0], runs[1], terms, task.options);
  if (runs[1].hasEmptyLaunch)
    proof.assumes.emplace_back("a launch with no threads does nothing");
  return proof;
}

/// "all data, with %n = 20"
static std::string describeScope(TypeRange types, const ProofOptions &options) {
  SmallVector<std::string> given;
  bool isOpen = false;
  for (auto [argument, type] : llvm::zip(options.arguments, types)) {
    auto memref = dyn_cast<MemRefType>(type);
    if (argument.integer)
      given.push_back(formatv("{0} = {1}", argument.label, *argument.integer));
    else if (ShapedType::isDynamicShape(argument.shape) || type.isIntOrIndex())
      isOpen = true;
    else if (memref && !memref.hasStaticShape())
      given.push_back(formatv(
          "{0} = {1:$[x]}", argument.label,
          llvm::make_range(argument.shape.begin(), argument.shape.end())));
  }
  return std::string(isOpen ? "all sizes and data" : "all data") +
         (given.empty() ? "" : ", with " + llvm::join(given, ", "));
}

static EqualityProof chooseAndProve(const ProofTask &task) {
  double elements = 0;
  for (const ProofArgument &argument : task.options.arguments) {
    if (ShapedType::isDynamicShape(argument.shape))
      return proveForAllSizes(task);
    elements += llvm::product_of(argument.shape, 1.0);
  }
  // Execution knows more ops, and the other method's cost has nothing to do
  // with the sizes.
  constexpr double mostElementsToExecuteFirst = 200'000;
  std::optional<EqualityProof> general;
  if (elements > mostElementsToExecuteFirst) {
    general = proveForAllSizes(task);
    if (general->holds)
      return *general;
  }
  bool isBeyondIt = false;
  EqualityProof executed = proveByExecution(task, isBeyondIt);
  if (!isBeyondIt)
    return executed;
  if (!general)
    general = proveForAllSizes(task);
  if (!general->holds && elements > mostElementsToExecuteFirst)
    general->obstacle += ", and " + executed.obstacle;
  return *general;
}

static bool holdsOp(func::FuncOp function,
                    function_ref<bool(Operation *)> test) {
  bool isFound = false;
  function->getParentOp()->walk([&](Operation *op) { isFound |= test(op); });
  return isFound;
}

/// Those that both methods make.
static std::vector<std::string> listAssumptions(func::FuncOp first,
                                                func::FuncOp second,
                                                const ProofOptions &options) {
  std::vector<std::string> assumes;
  size_t buffers =
      llvm::count_if(options.arguments, [](const ProofArgument &argument) {
        return argument.isOutput;
      });
  if (buffers > 1)
    assumes.emplace_back("no two arguments overlap");
  auto isWritableGlobal = [](Operation *op) {
    auto global = dyn_cast<memref::GlobalOp>(op);
    return global && !global.getConstant() &&
           !isWorkgroupMemory(global.getType());
  };
  if (buffers > 0 &&
      (holdsOp(first, isWritableGlobal) || holdsOp(second, isWritableGlobal)))
    assumes.emplace_back("no argument overlaps a global");
  for (auto [argument, type] :
       llvm::zip(options.arguments, first.getArgumentTypes()))
    if (hasOpenStrides(type))
      assumes.push_back("no two elements of " + argument.label + " overlap");
  if (holdsOp(first, llvm::IsaPred<cf::AssertOp>))
    assumes.push_back(
        ("the assertions of " + options.sides[0] + " hold").str());
  if (holdsOp(second, [](Operation *op) {
        return isa<memref::AssumeAlignmentOp>(op) ||
               (op->hasAttr("alignment") &&
                !isa<memref::AllocOp, memref::AllocaOp, memref::GlobalOp>(op));
      }))
    assumes.push_back(
        ("buffers are aligned as " + options.sides[1] + " asks").str());
  if (holdsOp(second, [](Operation *op) {
        auto alloc = dyn_cast<gpu::AllocOp>(op);
        return alloc && !alloc.getHostShared();
      }))
    assumes.emplace_back("only kernels and copies use the device's memory");
  return assumes;
}

EqualityProof loopmap::proveEquality(func::FuncOp first, func::FuncOp second,
                                     const ProofOptions &options) {
  std::vector<std::string> assumes = listAssumptions(first, second, options);
  OperatorTable operators(options.reassociates);
  ProofTask task{{}, operators, options};
  for (auto [function, program, side] :
       llvm::zip(std::array{first, second}, task.programs, options.sides)) {
    if (std::optional<std::string> obstacle = prepareForProof(function))
      return {.obstacle = ("in " + side + ", " + *obstacle).str()};
    program = translate(function, operators, options);
    if (program.instructions.front().code == Code::Stop)
      return {.obstacle = ("in " + side + ", " + program.obstacles[0]).str()};
  }
  EqualityProof proof = chooseAndProve(task);
  proof.scope = describeScope(first.getArgumentTypes(), options);
  proof.assumes.insert(proof.assumes.begin(), assumes.begin(), assumes.end());
  return proof;
}
