//===- Decoder.cpp - From a mnemonic to what an instruction does ----------===//
//
// Each function here returns whether it knows the instruction. It checks the
// number of operands, so that nothing needs to while a kernel runs.
//
//===----------------------------------------------------------------------===//

#include "core/run/ptx/Decoder.h"

#include "core/run/ptx/Lexer.h"

#include <utility>

using namespace loopmap;
using namespace loopmap::ptx;

std::optional<ScalarType> ScalarType::parse(std::string_view word) {
  if (word == "pred")
    return ScalarType{Bits, 1};
  bool isPair = word.ends_with("x2");
  word.remove_suffix(isPair ? 2 : 0);
  static constexpr std::pair<std::string_view, Kind> prefixes[] = {
      {"bf", BFloat},  {"tf", TensorFloat}, {"b", Bits},
      {"u", Unsigned}, {"s", Signed},       {"f", Float}};
  for (auto [prefix, kind] : prefixes)
    if (word.starts_with(prefix))
      for (uint8_t bits : {4, 8, 16, 32, 64, 128})
        if (parseNumber(word.substr(prefix.size())) == bits)
          return ScalarType{kind, bits, isPair};
  return std::nullopt;
}

Mnemonic::Mnemonic(std::string_view text) {
  name = text.substr(0, text.find('.'));
  for (text.remove_prefix(name.size()); !text.empty();) {
    std::string_view part = text.substr(1, text.find('.', 1) - 1);
    text.remove_prefix(part.size() + 1);
    if (std::optional<ScalarType> type = ScalarType::parse(part))
      types.push_back(*type);
    else
      modifiers.push_back(part);
  }
}

bool ptx::takeInputs(Instruction &op, size_t first, size_t least) {
  if (op.operands.size() < first + least ||
      op.operands.size() > first + op.inputs.size())
    return false;
  for (size_t index = first; index < op.operands.size(); ++index) {
    if (op.operands[index].size() != 1 ||
        op.operands[index][0].kind != Operand::Value)
      return false;
    op.inputs[index - first] = op.operands[index][0];
  }
  return true;
}

bool ptx::takeResultAndInputs(Instruction &op, size_t least) {
  if (!takeInputs(op, 1, least) || op.operands[0].empty())
    return false;
  op.result = op.operands[0][0].reg;
  return true;
}

Space ptx::takeSpace(Mnemonic &mnemonic) {
  return mnemonic
      .takeOne<Space>({{"global", Space::Global},
                       {"shared", Space::Shared},
                       {"shared::cta", Space::Shared},
                       {"shared::cluster", Space::Shared},
                       {"local", Space::Local},
                       {"const", Space::Constant},
                       {"param", Space::Parameter},
                       {"param::entry", Space::Parameter},
                       {"param::func", Space::Parameter}})
      .value_or(Space::Generic);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void ptx::ignoreOrderingAndCaches(Mnemonic &mnemonic) {
  mnemonic.ignore({"weak",    "volatile", "relaxed", "acquire",  "release",
                   "acq_rel", "cta",      "cluster", "gpu",      "sys",
                   "ca",      "cg",       "cs",      "lu",       "cv",
                   "wb",      "wt",       "L2::64B", "L2::128B", "L2::256B"});
  std::erase_if(mnemonic.modifiers, [](std::string_view modifier) {
    return modifier.starts_with("L1::");
  });
}

static bool decodeAccess(Mnemonic &mnemonic, Instruction &op, bool isLoad) {
  op.space = takeSpace(mnemonic);
  op.isNonCoherent = mnemonic.take("nc") || mnemonic.name == "ldu";
  ignoreOrderingAndCaches(mnemonic);
  size_t count =
      mnemonic.takeOne<size_t>({{"v2", 2}, {"v4", 4}, {"v8", 8}}).value_or(1);
  if (op.operands.size() != 2 || op.operands[isLoad].size() != 1 ||
      op.operands[!isLoad].size() != count || op.type.bits < 8)
    return false;
  const Operand &address = op.inputs[0] = op.operands[isLoad][0];
  if (address.kind != Operand::CallParameter) {
    op.opcode = isLoad ? Opcode::Load : Opcode::Store;
    return address.kind == Operand::Value;
  }
  op.opcode = isLoad ? Opcode::LoadParameter : Opcode::StoreParameter;
  return address.constant <= address.bytes &&
         address.constant + count * op.type.getBytes() <= address.bytes;
}

static bool decodeAtomic(Mnemonic &mnemonic, Instruction &op) {
  op.opcode = Opcode::Atomic;
  op.space = takeSpace(mnemonic);
  ignoreOrderingAndCaches(mnemonic);
  mnemonic.ignore({"noftz"});
  if (mnemonic.modifiers.size() != 1 || op.type.bits < 16 ||
      !(mnemonic.name == "atom" ? takeResultAndInputs(op, 2)
                                : takeInputs(op, 0, 2)))
    return false;
  // An addition of f32 in global memory flushes subnormal numbers.
  op.flushesSubnormals =
      op.type.isFloat() && op.type.bits == 32 && op.space != Space::Shared;
  mnemonic.name = mnemonic.modifiers.back();
  mnemonic.modifiers.clear();
  op.mayWidenAtomic = mnemonic.name == "cas" && op.type.bits == 32 &&
                      op.mnemonic.starts_with("atom");
  return chooseArithmetic(mnemonic, op);
}

static bool decodeAsyncCopy(Mnemonic &mnemonic, Instruction &op) {
  if (!mnemonic.take("async"))
    return false;
  if (mnemonic.take("bulk"))
    return decodeBulkCopy(mnemonic, op);
  if (mnemonic.take("mbarrier") && mnemonic.take("arrive")) {
    op.opcode = Opcode::ArriveAfterCopies;
    op.space = takeSpace(mnemonic);
    op.variant = mnemonic.take("noinc") ? Variant::Arrive : Variant::None;
    return takeInputs(op, 0, 1);
  }
  if (mnemonic.take("commit_group")) {
    op.opcode = Opcode::CommitCopies;
    return true;
  }
  op.opcode = Opcode::AwaitCopies;
  if (mnemonic.take("wait_all")) {
    op.variant = Variant::All;
    return true;
  }
  if (mnemonic.take("wait_group"))
    return takeInputs(op, 0, 1);
  op.opcode = Opcode::CopyAsync;
  ignoreOrderingAndCaches(mnemonic);
  mnemonic.ignore({"shared", "shared::cta", "global"});
  if (!takeInputs(op, 0, 3))
    return false;
  if (op.operands.size() == 3)
    op.inputs[3] = op.inputs[2];
  uint64_t bytes = op.inputs[2].constant;
  // The last operand may also be a predicate, which is not supported.
  return (bytes == 4 || bytes == 8 || bytes == 16) && op.inputs[3].bytes != 1;
}

//===----------------------------------------------------------------------===//
// Where threads meet
//===----------------------------------------------------------------------===//

/// The mask of the lanes that take part becomes the last of the `inputs`.
static bool decodeWarpOp(Mnemonic &mnemonic, Instruction &op, Opcode opcode) {
  op.opcode = opcode;
  if (!mnemonic.take("sync") ||
      !takeResultAndInputs(op, opcode == Opcode::Shuffle ? 4
                               : opcode == Opcode::Elect ? 1
                                                         : 2))
    return false;
  op.inputs[3] = op.operands.back()[0];
  if (opcode == Opcode::Elect)
    return true;
  if (opcode == Opcode::WarpReduce) {
    if (mnemonic.modifiers.empty())
      return false;
    mnemonic.name = mnemonic.modifiers[0];
    mnemonic.take(mnemonic.name);
    return chooseArithmetic(mnemonic, op);
  }
  op.variant = mnemonic
                   .takeOne<Variant>({{"up", Variant::Up},
                                      {"down", Variant::Down},
                                      {"bfly", Variant::Butterfly},
                                      {"idx", Variant::Index},
                                      {"all", Variant::All},
                                      {"any", Variant::Any},
                                      {"uni", Variant::Uniform},
                                      {"ballot", Variant::Ballot}})
                   .value_or(Variant::None);
  return op.variant != Variant::None && op.type.bits != 0;
}

/// The `inputs` become the barrier's number, the count of threads or else zero,
/// and the predicate that is reduced.
static bool decodeBarrier(Mnemonic &mnemonic, Instruction &op) {
  op.isAligned = mnemonic.take("aligned") || mnemonic.name == "bar";
  mnemonic.ignore({"cta", "sync"});
  if (mnemonic.take("cluster")) {
    ignoreOrderingAndCaches(mnemonic);
    op.opcode =
        mnemonic.take("wait") ? Opcode::AwaitCluster : Opcode::ArriveInCluster;
    return op.opcode == Opcode::AwaitCluster || mnemonic.take("arrive");
  }
  if (mnemonic.take("warp")) {
    op.opcode = Opcode::WarpBarrier;
    bool isKnown = takeInputs(op, 0, 1);
    op.inputs[3] = op.inputs[0];
    return isKnown;
  }
  op.opcode = mnemonic.take("arrive") ? Opcode::Arrive : Opcode::Barrier;
  if (!mnemonic.take("red"))
    return takeInputs(op, 0, 1);
  op.variant = mnemonic
                   .takeOne<Variant>({{"and", Variant::All},
                                      {"or", Variant::Any},
                                      {"popc", Variant::Count}})
                   .value_or(Variant::None);
  if (!takeResultAndInputs(op, 2))
    return false;
  if (op.operands.size() == 3)
    std::swap(op.inputs[1], op.inputs[2]);
  return true;
}

static bool decodeMatrixOp(Mnemonic &mnemonic, Instruction &op) {
  takeShape(mnemonic, op.product);
  unsigned m = op.product.m, n = op.product.n, k = op.product.k;
  op.space = takeSpace(mnemonic);
  op.isColumnMajor = mnemonic.take("col");
  mnemonic.ignore({"sync", "aligned", "row", "rn"});
  std::vector<ScalarType> types = mnemonic.types;
  if (m * n * k == 0 || types.empty())
    return false;

  size_t firstList = 0;
  if (mnemonic.take("mma")) {
    op.opcode = Opcode::MultiplyMatrices;
    // Factors of f16 are not named.
    if (types.size() == 2)
      types.insert(types.begin() + 1, 2, {ScalarType::Float, 16});
    if (types.size() != 4 || op.operands.size() != 4)
      return false;
    op.fragments = {
        {types[0], m, n}, {types[1], m, k}, {types[2], k, n}, {types[3], m, n}};
  } else {
    bool isLoad = mnemonic.take("load");
    op.opcode = isLoad ? Opcode::LoadMatrix : Opcode::StoreMatrix;
    mnemonic.ignore({"store", "c", "d"});
    Fragment fragment = mnemonic.take("a")   ? Fragment{types[0], m, k}
                        : mnemonic.take("b") ? Fragment{types[0], k, n}
                                             : Fragment{types[0], m, n};
    op.fragments = {fragment};
    firstList = !isLoad;
    if (op.operands.size() < 2 || op.operands[isLoad].empty() ||
        op.operands.back().empty())
      return false;
    op.inputs[0] = op.operands[isLoad][0];
    op.inputs[1] =
        op.operands.size() > 2
            ? op.operands.back()[0]
            : Operand{.constant =
                          op.isColumnMajor ? fragment.rows : fragment.columns};
  }
  // The registers of a warp must hold each matrix.
  for (size_t index = 0; index < op.fragments.size(); ++index) {
    auto [type, rows, columns] = op.fragments[index];
    if (type.bits < 8 || type.bits > 64 ||
        op.operands[firstList + index].size() * warpLanes *
                std::max<unsigned>(type.bits, 32) <
            rows * columns * type.bits)
      return false;
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

/// The `operands` become the results, the callee and the arguments.
static bool decodeCall(Instruction &op) {
  op.opcode = Opcode::Call;
  if (op.operands.empty())
    return false;
  if (!op.operands[0].empty() &&
      op.operands[0][0].kind != Operand::CallParameter)
    op.operands.emplace(op.operands.begin());
  op.operands.resize(3);
  auto areParameters = [](const OperandList &list) {
    return std::ranges::all_of(list, [](const Operand &operand) {
      return operand.kind == Operand::CallParameter;
    });
  };
  return op.operands[1].size() == 1 && areParameters(op.operands[0]) &&
         areParameters(op.operands[2]);
}

static bool decodeByName(Mnemonic &mnemonic, Instruction &op) {
  std::string_view name = mnemonic.name;
  auto is = [&](std::string_view wanted, Opcode opcode) {
    return name == wanted && (op.opcode = opcode, true);
  };
  if (name == "ld" || name == "ldu" || name == "st")
    return decodeAccess(mnemonic, op, name != "st");
  if (name == "atom" || name == "red")
    return decodeAtomic(mnemonic, op);
  if (name == "cp")
    return decodeAsyncCopy(mnemonic, op);
  if (name == "bar" || name == "barrier")
    return decodeBarrier(mnemonic, op);
  if (name == "wmma")
    return decodeMatrixOp(mnemonic, op);
  if (name == "mma")
    return decodeWarpProduct(mnemonic, op);
  if (name == "wgmma")
    return decodeWarpgroupOp(mnemonic, op);
  if (name == "ldmatrix" || name == "stmatrix" || name == "movmatrix")
    return decodeRowsOp(mnemonic, op);
  if (name == "mbarrier")
    return decodeMBarrierOp(mnemonic, op);
  if (is("shfl", Opcode::Shuffle) || is("elect", Opcode::Elect) ||
      is("vote", Opcode::Vote) || is("match", Opcode::Match) ||
      is("redux", Opcode::WarpReduce))
    return decodeWarpOp(mnemonic, op, op.opcode);
  if (is("activemask", Opcode::ActiveMask) ||
      is("stacksave", Opcode::SaveStack))
    return takeResultAndInputs(op, 0);
  if (is("alloca", Opcode::Alloca))
    return takeResultAndInputs(op, 1);
  if (is("stackrestore", Opcode::RestoreStack))
    return takeInputs(op, 0, 1);
  for (std::string_view idle : {"fence", "membar", "nanosleep", "prefetch",
                                "setmaxnreg", "griddepcontrol"})
    if (is(idle, Opcode::Nothing)) {
      mnemonic.modifiers.clear();
      return true;
    }
  mnemonic.ignore({"uni"});
  if (name == "call")
    return decodeCall(op);
  if (is("bra", Opcode::Branch))
    return op.operands.size() == 1 && op.operands[0].size() == 1;
  if (is("brx", Opcode::BranchByIndex))
    return mnemonic.take("idx") && op.operands.size() == 2 &&
           op.operands[0].size() == 1;
  return is("ret", Opcode::Return) || is("exit", Opcode::Exit) ||
         is("trap", Opcode::Trap) || decodeComputation(mnemonic, op);
}

void ptx::decode(Instruction &op) {
  Mnemonic mnemonic(op.mnemonic);
  if (!mnemonic.types.empty()) {
    op.type = mnemonic.types.front();
    op.sourceType = mnemonic.types.back();
  }
  bool fitsRegisters = std::ranges::all_of(
      mnemonic.types, [](ScalarType type) { return type.getBytes() <= 8; });
  if (!fitsRegisters || !decodeByName(mnemonic, op) ||
      !mnemonic.modifiers.empty())
    op.opcode = Opcode::Unsupported;
}
