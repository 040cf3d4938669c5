//===- MeetNeeds.cpp - Writes down what a proof needs ---------------------===//

#include "core/features/edits/MeetNeeds.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/proof/Needs.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

/// The largest block that meets `needs`, if they speak of nothing else and
/// limit each of its open sizes.
static std::optional<Dim3> findLargestBlock(Kernel &kernel,
                                            ArrayRef<Linear> needs) {
  IndexModel &model = kernel.model;
  Dim3 block;
  size_t met = 0;
  gpu::KernelDim3 sizes = kernel.getLaunch().getBlockSizeOperandValues();
  for (auto [size, value] :
       llvm::zip(block, std::array{sizes.x, sizes.y, sizes.z})) {
    Linear form = model.get(value);
    std::optional<int64_t> most = form.getConstant();
    for (const Linear &need : needs) {
      if (form.getConstant() || need.getTerms().size() != 1 ||
          Linear::of(need.getTerms()[0].var) != form)
        continue;
      ++met;
      if (int64_t factor = need.getTerms()[0].factor; factor < 0)
        most = std::min(most.value_or(INT32_MAX), need.getOffset() / -factor);
    }
    if (!most)
      return std::nullopt;
    size = *most;
  }
  if (met != needs.size() ||
      block[0] * block[1] * block[2] > model.getTarget().maxThreads)
    return std::nullopt;
  return block;
}

/// Nothing for a function in the generic form.
static std::optional<TextEdit> addFunctionAttribute(const ParsedUnit &unit,
                                                    Operation *function,
                                                    const std::string &entry) {
  TextRange range = unit.getRange(function);
  SyntaxTree tree(range.in(unit.getText()), SyntaxTree::Values::Unbound);
  if (tree.tokens.front().kind != Token::Word)
    return std::nullopt;
  auto insert = [&](size_t offset, std::string text) {
    return TextEdit{{range.begin + offset, range.begin + offset},
                    std::move(text)};
  };
  for (size_t token = 1; tree.tokens[token].kind != Token::End;
       token = tree.skipGroup(token)) {
    const Token &brace = tree.tokens[token];
    if (!brace.is('{'))
      continue;
    if (tree.spell(token - 1) != "attributes")
      return insert(tree.getTrivia(token).begin, " attributes {" + entry + "}");
    return insert(brace.range.end,
                  tree.tokens[token + 1].is('}') ? entry : entry + ", ");
  }
  return std::nullopt;
}

namespace {
/// What a variable is where the assertion stands: a value, a size of one, or a
/// size of the launch, by its number among the six.
struct WrittenVariable {
  Value value;
  std::optional<unsigned> dim, launchSize;
};

/// Writes the ops of assertions, with arithmetic on `index`. In the LLVM
/// dialect they are assumptions, on `i64`.
struct AssertionWriter {
  KernelAnalysis &analysis;
  NameMaker &newNames;
  Operation *root;
  /// The op before which the lines go.
  Operation *place;
  bool isLowered = isa<LLVM::LLVMFuncOp>(root);
  SmallVector<std::string> lines;
  std::map<int64_t, std::string> constants;
  std::map<Var, std::string> variables;
  /// Cleared if a variable cannot be named at that place.
  bool isComplete = true;

  std::string define(StringRef stem, const std::string &op) {
    std::string name = newNames.make(place, {}, stem);
    lines.push_back(name + " = " + op);
    return name;
  }
  std::optional<WrittenVariable> findInFunction(Var var);
  std::string writeConstant(int64_t number);
  std::string widen(const std::string &name, Type type);
  std::string writeLaunchSize(unsigned number);
  std::string writeVariable(Var var);
  std::string write(const Polynomial &sum);
  void writeAssertion(const Linear &need);
};
} // namespace

/// A variable may be a value of the host's, which the function knows only as
/// what it is passed.
std::optional<WrittenVariable> AssertionWriter::findInFunction(Var var) {
  IndexModel &model = analysis.kernel.model;
  Linear wanted = Linear::of(var);
  for (Value argument : analysis.copy->getArguments()) {
    if (argument.getType().isIntOrIndex() && model.get(argument) == wanted)
      return WrittenVariable{argument};
    auto type = dyn_cast<ShapedType>(argument.getType());
    for (unsigned dim = 0;
         !isLowered && isa_and_present<MemRefType, RankedTensorType>(type) &&
         dim < type.getRank();
         ++dim)
      if (model.getSize(argument, dim) == wanted)
        return WrittenVariable{argument, dim};
  }
  for (unsigned number : llvm::seq(6U))
    if (model.get(analysis.kernel.getLaunch()->getOperand(number)) == wanted)
      return WrittenVariable{.launchSize = number};
  return std::nullopt;
}

std::string AssertionWriter::writeConstant(int64_t number) {
  std::string &name = constants[number];
  if (name.empty() && !isLowered)
    name = newNames.findIndexConstant(place, number);
  if (name.empty())
    name = define(formatv("c{0}", number).str(),
                  formatv(isLowered ? "llvm.mlir.constant({0} : i64) : i64"
                                    : "arith.constant {0} : index",
                          number));
  return name;
}

std::string AssertionWriter::widen(const std::string &name, Type type) {
  if (isLowered ? type.isInteger(64) : type.isIndex())
    return name;
  return define("number",
                formatv(isLowered ? "llvm.sext {0} : {1} to i64"
                                  : "arith.index_cast {0} : {1} to index",
                        name, debugString(type)));
}

std::string AssertionWriter::writeLaunchSize(unsigned number) {
  bool isOfGrid = number < 3;
  StringRef stem = isOfGrid ? "blocks" : "threads";
  char dim = "xyz"[number % 3];
  if (!isLowered)
    return define(stem,
                  formatv("gpu.{0}_dim {1}", isOfGrid ? "grid" : "block", dim));
  bool isForAmd = holdsOp(root, [](Operation *op) {
    return op->getName().getDialectNamespace() == "rocdl";
  });
  StringRef op = isForAmd
                     ? (isOfGrid ? "rocdl.grid.dim" : "rocdl.workgroup.dim")
                     : (isOfGrid ? "nvvm.read.ptx.sreg.nctaid"
                                 : "nvvm.read.ptx.sreg.ntid");
  return widen(define(stem, formatv("{0}.{1} : i32", op, dim)),
               IntegerType::get(root->getContext(), 32));
}

std::string AssertionWriter::writeVariable(Var var) {
  if (auto found = variables.find(var); found != variables.end())
    return found->second;
  const VarInfo &info = analysis.kernel.model.vars[var];
  std::optional<WrittenVariable> written =
      isa<FunctionOpInterface>(root) ? findInFunction(var)
                                     : WrittenVariable{info.value, info.dim};
  if (!written) {
    isComplete = false;
    return "";
  }
  if (written->launchSize)
    return variables[var] = writeLaunchSize(*written->launchSize);
  std::string name = analysis.getNames()(written->value);
  Type type = written->value.getType();
  if (!written->dim)
    return variables[var] = widen(name, type);
  return variables[var] = define(
             "size", formatv("{0}.dim {1}, {2} : {3}",
                             isa<TensorType>(type) ? "tensor" : "memref", name,
                             writeConstant(*written->dim), debugString(type)));
}

std::string AssertionWriter::write(const Polynomial &sum) {
  auto join = [&](std::string &result, StringRef op, StringRef stem,
                  const std::string &next) {
    result =
        result.empty()
            ? next
            : define(stem, formatv(isLowered ? "llvm.{0} {1}, {2} : i64"
                                             : "arith.{0}i {1}, {2} : index",
                                   op, result, next));
  };
  std::string total;
  for (const auto &[monomial, factor] : llvm::reverse(sum.getTerms())) {
    std::string product;
    for (Var var : monomial)
      join(product, "mul", "product", writeVariable(var));
    if (factor != 1 || monomial.empty())
      join(product, "mul", "product", writeConstant(factor));
    join(total, "add", "sum", product);
  }
  return total.empty() ? writeConstant(0) : total;
}

void AssertionWriter::writeAssertion(const Linear &need) {
  const IndexModel &model = analysis.kernel.model;
  Comparison test = toComparison(model.vars, need);
  std::string less, more;
  if (auto multiple = matchMultiple(model.vars, need)) {
    std::string value = writeVariable(multiple->var);
    less = define("rest", formatv(isLowered ? "llvm.and {0}, {1} : i64"
                                            : "arith.andi {0}, {1} : index",
                                  value, writeConstant(multiple->factor - 1)));
    more = writeConstant(0);
  } else {
    less = write(test.less);
    more = write(test.more);
  }
  if (isLowered) {
    std::string holds = define(
        "holds", formatv("llvm.icmp \"sle\" {0}, {1} : i64", less, more));
    return lines.push_back("llvm.intr.assume " + holds + " : i1");
  }
  std::string holds =
      define("holds", formatv("arith.cmpi sle, {0}, {1} : index", less, more));
  lines.push_back(formatv("cf.assert {0}, \"{1}\"", holds,
                          describeNeeds(model, need, analysis.getNames())));
}

std::optional<Fix> loopmap::meetNeeds(const ParsedUnit &unit,
                                      NameMaker &newNames, Operation *root,
                                      const KernelProof &proof,
                                      unsigned release) {
  std::string condition = proof.describeNeeds();
  if (condition.empty() || !unit.getAsmState().getOpDef(root))
    return std::nullopt;
  KernelAnalysis &analysis = *proof.instance;
  Operation *place = root;
  if (isa<FunctionOpInterface>(root)) {
    constexpr unsigned firstWithOwnAttribute = 19;
    bool isOwn = isa<gpu::GPUFuncOp>(root) && release >= firstWithOwnAttribute;
    // A declared block would contradict a launch of another size.
    if (std::optional<Dim3> block =
            analysis.copy->getSite()
                ? std::nullopt
                : findLargestBlock(analysis.kernel, proof.needs)) {
      auto [x, y, z] = *block;
      if (auto edit = addFunctionAttribute(
              unit, root,
              formatv("{0}known_block_size = array<i32: {1}, {2}, {3}>",
                      isOwn ? "" : "gpu.", x, y, z)))
        return Fix{
            formatv("Declare blocks of {0} × {1} × {2} threads", x, y, z),
            false,
            {*edit}};
    }
    place = &root->getRegion(0).front().front();
    if (!unit.getAsmState().getOpDef(place))
      return std::nullopt;
  }
  AssertionWriter writer{analysis, newNames, root, place};
  for (const Linear &need : proof.needs)
    writer.writeAssertion(need);
  if (!writer.isComplete)
    return std::nullopt;
  return Fix{(writer.isLowered ? "Assume that " : "Assert that ") + condition,
             false,
             {insertBefore(unit, place, writer.lines)}};
}
