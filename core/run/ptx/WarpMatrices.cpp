//===- WarpMatrices.cpp - mma, wgmma, and the 8x8 matrices that feed them -===//

#include "core/run/ptx/Block.h"
#include "core/run/ptx/Decoder.h"

#include <cstdio>
#include <cstring>

using namespace loopmap;
using namespace loopmap::ptx;

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

bool ptx::takeShape(Mnemonic &mnemonic, MatrixProduct &product) {
  return std::erase_if(mnemonic.modifiers, [&](std::string_view modifier) {
    std::string text(modifier);
    unsigned &m = product.m, &n = product.n, &k = product.k;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
    return std::sscanf(text.c_str(), "m%2un%3uk%3u", &m, &n, &k) == 3;
  });
}

static size_t getRegisterBytes(ScalarType type) {
  return std::max(type.getBytes(), 4U);
}

/// Whether the registers of `threads` threads hold just so many elements.
static bool holdsExactly(const OperandList &registers, unsigned threads,
                         size_t elements, ScalarType type) {
  return registers.size() * threads * getRegisterBytes(type) * 8 ==
         elements * type.bits;
}

bool ptx::decodeWarpProduct(Mnemonic &mnemonic, Instruction &op) {
  op.opcode = Opcode::MultiplyInWarp;
  MatrixProduct &product = op.product;
  mnemonic.ignore({"sync", "aligned", "rn"});
  product.saturates = mnemonic.take("satfinite");
  product.isSparse =
      mnemonic.take("sp") || mnemonic.take("sp::ordered_metadata");
  if (!takeShape(mnemonic, product) || mnemonic.types.size() != 4 ||
      !takeInputs(op, 4, 0) ||
      op.operands.size() != (product.isSparse ? 6 : 4) ||
      mnemonic.modifiers != std::vector<std::string_view>{"row", "col"})
    return false;
  mnemonic.modifiers.clear();
  product.d = mnemonic.types[0];
  product.a = mnemonic.types[1];
  product.b = mnemonic.types[2];
  product.c = mnemonic.types[3];
  size_t m = product.m, n = product.n, k = product.k;
  return isWarpProduct(product) &&
         holdsExactly(op.operands[0], warpLanes, m * n, product.d) &&
         holdsExactly(op.operands[1], warpLanes,
                      m * k / (product.isSparse ? 2 : 1), product.a) &&
         holdsExactly(op.operands[2], warpLanes, k * n, product.b) &&
         holdsExactly(op.operands[3], warpLanes, m * n, product.c);
}

bool ptx::decodeWarpgroupOp(Mnemonic &mnemonic, Instruction &op) {
  mnemonic.ignore({"sync", "aligned"});
  op.opcode = Opcode::Nothing;
  if (mnemonic.take("fence") || mnemonic.take("commit_group"))
    return true;
  op.opcode = Opcode::AwaitWarpgroup;
  if (mnemonic.take("wait_group"))
    return true;
  op.opcode = Opcode::MultiplyInWarpgroup;
  MatrixProduct &product = op.product;
  product.saturates = mnemonic.take("satfinite");
  if (!mnemonic.take("mma_async") || !takeShape(mnemonic, product) ||
      mnemonic.types.size() != 3 || op.operands.size() < 4 ||
      std::ranges::any_of(op.operands, &OperandList::empty))
    return false;
  product.c = product.d = mnemonic.types[0];
  product.a = mnemonic.types[1];
  product.b = mnemonic.types[2];
  return product.m == 64 && product.n % 8 == 0 && product.n <= 256 &&
         product.d.bits >= 16 && product.a.bits == product.b.bits &&
         product.k * product.a.bits == 256 &&
         (op.operands[1].size() == 1 || op.operands[1].size() == 4) &&
         holdsExactly(op.operands[0], warpgroupThreads,
                      size_t(product.m) * product.n, product.d);
}

bool ptx::decodeRowsOp(Mnemonic &mnemonic, Instruction &op) {
  op.opcode = mnemonic.name == "ldmatrix"   ? Opcode::LoadRows
              : mnemonic.name == "stmatrix" ? Opcode::StoreRows
                                            : Opcode::TransposeRows;
  op.space = takeSpace(mnemonic);
  op.isColumnMajor = mnemonic.take("trans");
  mnemonic.ignore({"sync", "aligned"});
  size_t count =
      mnemonic.takeOne<size_t>({{"x1", 1}, {"x2", 2}, {"x4", 4}}).value_or(1);
  bool stores = op.opcode == Opcode::StoreRows;
  if (!mnemonic.take("m8n8") || op.type.bits != 16 || op.operands.size() != 2 ||
      op.operands[stores].size() != count || op.operands[!stores].size() != 1)
    return false;
  op.inputs[0] = op.operands[!stores][0];
  return true;
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// The most that a lane has of one matrix: a `wgmma`'s 128 accumulators.
using PackedRegisters = std::array<char, 512>;

static const char *packRegisters(const Thread &thread,
                                 const OperandList &registers, ScalarType type,
                                 PackedRegisters &packed) {
  size_t bytes = getRegisterBytes(type);
  for (size_t index = 0; index < registers.size(); ++index) {
    uint64_t bits = thread.read(registers[index]);
    std::memcpy(&packed[index * bytes], &bits, bytes);
  }
  return packed.data();
}

static void unpackRegisters(Thread &thread, const OperandList &registers,
                            ScalarType type, const PackedRegisters &packed) {
  size_t bytes = getRegisterBytes(type);
  for (size_t index = 0; index < registers.size(); ++index) {
    uint64_t bits = 0;
    std::memcpy(&bits, &packed[index * bytes], bytes);
    thread.registers[registers[index].reg] = bits;
  }
}

bool BlockRunner::runWarpProduct(Warp warp, const Instruction &op) {
  const MatrixProduct &product = op.product;
  std::array<std::array<PackedRegisters, 4>, warpLanes> packed;
  std::array<LaneOperands, warpLanes> lanes;
  for (unsigned lane = 0; lane < warpLanes; ++lane) {
    auto &[d, a, b, c] = packed[lane];
    lanes[lane] = {packRegisters(warp[lane], op.operands[1], product.a, a),
                   packRegisters(warp[lane], op.operands[2], product.b, b),
                   packRegisters(warp[lane], op.operands[3], product.c, c),
                   d.data(),
                   uint32_t(warp[lane].read(op.inputs[0])),
                   uint32_t(warp[lane].read(op.inputs[1]))};
  }
  multiplyInWarp(product, lanes);
  for (unsigned lane = 0; lane < warpLanes; ++lane)
    unpackRegisters(warp[lane], op.operands[0], product.d, packed[lane][0]);
  return spend(size_t(product.m) * product.n * product.k / 4);
}

/// A descriptor keeps only the low bits of an address, which tell the shared
/// variables of a kernel apart.
uint64_t BlockRunner::widenSharedAddress(uint32_t address) const {
  for (size_t slot : touchedSlots) {
    uint64_t wide = slot << SlotVariable::slotShift | address;
    if (wide - launch.module->shared[slot].address < shared[slot].size())
      return wide;
  }
  return address;
}

/// Each warp computes its own 16 rows, at once.
bool BlockRunner::runWarpgroupProduct(Warp warp, const Instruction &op) {
  const MatrixProduct &product = op.product;
  Thread &leader = warp[0];
  auto readOperand = [&](size_t index, int32_t otherwise) {
    return index < op.operands.size()
               ? int32_t(leader.read(op.operands[index][0]))
               : otherwise;
  };
  auto readFactor = [&](size_t index, bool isTransposed, unsigned rows,
                        ScalarType type) {
    return readSharedMatrix(
        leader.read(op.operands[index][0]), isTransposed, rows, product.k, type,
        [&](uint32_t address) {
          return locate(leader, op, Space::Shared, widenSharedAddress(address),
                        chunkBytes, chunkBytes, Access::Read);
        });
  };

  bool isInRegisters = op.operands[1].size() > 1;
  std::array<PackedRegisters, warpLanes> packed;
  std::vector<double> a;
  if (isInRegisters) {
    std::array<LaneOperands, warpLanes> lanes{};
    for (unsigned lane = 0; lane < warpLanes; ++lane)
      lanes[lane].a =
          packRegisters(warp[lane], op.operands[1], product.a, packed[lane]);
    a = gatherRows(product, lanes);
  } else {
    a = readFactor(1, readOperand(6, 0), product.m, product.a);
  }
  std::vector<double> b = readFactor(2, readOperand(isInRegisters ? 6 : 7, 0),
                                     product.n, product.b);
  if (fault)
    return false;
  for (Thread &thread : warp) {
    packRegisters(thread, op.operands[0], product.d, packed[0]);
    multiplyInWarpgroup(product, a, b, readOperand(4, 1) * readOperand(5, 1),
                        readOperand(3, 1) & 1,
                        thread.id %
                            (isInRegisters ? warpLanes : warpgroupThreads),
                        packed[0].data());
    unpackRegisters(thread, op.operands[0], product.d, packed[0]);
  }
  return spend(size_t(4) * product.n * product.k);
}

/// Lane 8m + r gives the address of row r of matrix m.
bool BlockRunner::runRowsOp(Warp warp, const Instruction &op) {
  bool loads = op.opcode == Opcode::LoadRows;
  bool stores = op.opcode == Opcode::StoreRows;
  const OperandList &registers = op.operands[stores];
  std::array<std::array<uint16_t, 8>, warpLanes> rows{};
  auto getCell = [&](size_t matrix, unsigned lane, unsigned half,
                     bool isTransposed) -> uint16_t & {
    auto [row, column] = getCellOfLane(lane, half, isTransposed);
    return rows[8 * matrix + row][column];
  };

  for (size_t matrix = 0; !loads && matrix < registers.size(); ++matrix)
    for (unsigned lane = 0; lane < warpLanes; ++lane)
      for (unsigned half : {0, 1})
        getCell(matrix, lane, half, stores && op.isColumnMajor) =
            warp[lane].read(op.operands[1][matrix]) >> 16 * half;
  for (size_t lane = 0; (loads || stores) && lane < 8 * registers.size();
       ++lane) {
    char *data =
        locate(warp[lane], op, op.space, readAddress(warp[lane], op.inputs[0]),
               chunkBytes, chunkBytes, loads ? Access::Read : Access::Write);
    if (!data)
      return false;
    if (loads)
      std::memcpy(rows[lane].data(), data, chunkBytes);
    else
      std::memcpy(data, rows[lane].data(), chunkBytes);
  }
  for (size_t matrix = 0; !stores && matrix < registers.size(); ++matrix)
    for (unsigned lane = 0; lane < warpLanes; ++lane)
      warp[lane].registers[registers[matrix].reg] =
          getCell(matrix, lane, 0, op.isColumnMajor) |
          uint32_t(getCell(matrix, lane, 1, op.isColumnMajor)) << 16;
  return true;
}
