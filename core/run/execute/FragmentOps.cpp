//===- FragmentOps.cpp - Tensor core ops, as calls of the machine ---------===//

#include "core/run/execute/CopiesInFlight.h"
#include "core/run/execute/MatrixCores.h"
#include "core/run/execute/VendorOps.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;
using namespace loopmap::execute;

std::optional<ptx::ScalarType> execute::getNumberFormat(Type type) {
  using Format = ptx::ScalarType;
  type = getElementTypeOrSelf(type);
  auto bits = uint8_t(type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0);
  if (type.isInteger() && llvm::is_contained({4, 8, 32}, bits))
    return Format{type.isUnsignedInteger() ? Format::Unsigned : Format::Signed,
                  bits};
  if (type.isBF16())
    return Format{Format::BFloat, bits};
  if (type.isF16() || type.isF32() || type.isF64())
    return Format{Format::Float, bits};
  if (isa<Float8E4M3FNType, Float8E5M2Type>(type))
    return Format{isa<Float8E5M2Type>(type) ? Format::E5M2 : Format::E4M3,
                  bits};
  if (isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type))
    return Format{isa<Float8E5M2FNUZType>(type) ? Format::E5M2Fnuz
                                                : Format::E4M3Fnuz,
                  bits};
  return std::nullopt;
}

/// Sets the types of `product`, and returns whether all are known.
static bool setFormats(ptx::MatrixProduct &product,
                       std::optional<ptx::ScalarType> a,
                       std::optional<ptx::ScalarType> b,
                       std::optional<ptx::ScalarType> sums) {
  if (!a || !b || !sums)
    return false;
  product.a = *a;
  product.b = *b;
  product.c = product.d = *sums;
  // A tensor core reads a factor of 32 bits as a tf32.
  for (ptx::ScalarType *factor : {&product.a, &product.b})
    if (factor->isFloat() && factor->bits == 32)
      factor->kind = ptx::ScalarType::TensorFloat;
  return true;
}

/// NVVM spells its types as PTX does.
template <typename Enum>
static std::optional<ptx::ScalarType> parseFormat(Enum type) {
  using Format = ptx::ScalarType;
  StringRef name = NVVM::stringifyEnum(type);
  if (name == "e4m3" || name == "e5m2")
    return Format{name == "e4m3" ? Format::E4M3 : Format::E5M2, 8};
  return Format::parse(name);
}

//===----------------------------------------------------------------------===//
// Warps
//===----------------------------------------------------------------------===//

void execute::replaceWithProduct(Emitter &emitter, Operation *op,
                                 std::any detail, ValueRange lhs,
                                 ValueRange rhs, ValueRange sums,
                                 Value metadata, Value selector) {
  auto orZero = [&](Value number) {
    return number ? emitter.toWord(number) : emitter.index(0);
  };
  Value site = emitter.addSite();
  emitter.sites.back().detail = std::move(detail);
  Value result = emitter.spill(sums);
  emitter.call("product", {site, emitter.spill(lhs), emitter.spill(rhs), result,
                           orZero(metadata), orZero(selector)});
  emitter.replace(op, emitter.load(op->getResult(0).getType(), result));
}

template <typename Op>
static bool expandVectorProduct(Emitter &emitter, Op op) {
  constexpr bool isSparse = std::is_same_v<Op, nvgpu::MmaSparseSyncOp>;
  auto [m, n, k] = op.getMmaShapeAsArray();
  // MLIR lowers a product of integers to one that saturates.
  ptx::MatrixProduct product{unsigned(m), unsigned(n), unsigned(k)};
  product.saturates = true;
  product.isSparse = isSparse;
  auto factor = getNumberFormat(op.getMatrixA().getType());
  if (factor && !factor->isFloat())
    factor->kind = ptx::ScalarType::Signed;
  if (!setFormats(product, factor, factor, getNumberFormat(op.getType())) ||
      op.getType() != op.getMatrixC().getType() || !isWarpProduct(product))
    return false;
  Value metadata, selector;
  if constexpr (isSparse) {
    metadata = emitter.load(emitter.getI32Type(),
                            emitter.spill(op.getSparseMetadata()));
    selector = emitter.index(op.getSparsitySelector());
  }
  replaceWithProduct(emitter, op, product, op.getMatrixA(), op.getMatrixB(),
                     op.getMatrixC(), metadata, selector);
  return true;
}

template <typename Op>
static bool expandRegisterProduct(Emitter &emitter, Op op) {
  NVVM::MMAShapeAttr shape = op.getShape();
  ptx::MatrixProduct product{unsigned(shape.getM()), unsigned(shape.getN()),
                             unsigned(shape.getK())};
  product.saturates =
      op.getIntOverflowBehavior() == NVVM::MMAIntOverflow::satfinite;
  auto getFormat = [](std::optional<NVVM::MMATypes> named, ValueRange values) {
    return named ? parseFormat(*named) : getNumberFormat(values[0].getType());
  };
  Value metadata, selector;
  if constexpr (std::is_same_v<Op, NVVM::MmaSpOp>) {
    // With a kind, narrow floats are padded to bytes.
    if (op.getKind())
      return false;
    product.isSparse = true;
    metadata = op.getSparseMetadata();
    selector = op.getSparsitySelector();
  } else if (op.getLayoutA() != NVVM::MMALayout::row ||
             op.getLayoutB() != NVVM::MMALayout::col) {
    return false;
  }
  if (op.accumPtxType() != op.resultPtxType() ||
      !setFormats(product,
                  getFormat(op.getMultiplicandAPtxType(), op.getOperandA()),
                  getFormat(op.getMultiplicandBPtxType(), op.getOperandB()),
                  parseFormat(op.accumPtxType())) ||
      !isWarpProduct(product))
    return false;
  replaceWithProduct(emitter, op, product, op.getOperandA(), op.getOperandB(),
                     op.getOperandC(), metadata, selector);
  return true;
}

static int64_t countElements(TypeRange registers, ptx::ScalarType format) {
  int64_t bits = 0;
  for (Type type : registers)
    bits += int64_t(DataLayout().getTypeSizeInBits(type));
  return bits / format.bits;
}

static bool expandOpaqueProduct(Emitter &emitter, NVVM::WMMAMmaOp op) {
  OpaqueProduct product{{op.getM(), op.getN(), op.getK()}};
  auto factor = parseFormat(op.getEltypeA());
  if (!setFormats(product, factor, factor, parseFormat(op.getEltypeB())) ||
      product.a.bits < 8)
    return false;
  auto countRegisters = [&](NVVM::MMAFrag fragment) {
    return NVVM::inferMMAType(
               op.getEltypeA(), fragment,
               fragment == NVVM::MMAFrag::a ? op.getM() : op.getK(),
               fragment == NVVM::MMAFrag::a ? op.getK() : op.getN(),
               op.getContext())
        .second;
  };
  ValueRange rest = op.getArgs();
  ValueRange lhs = rest.take_front(countRegisters(NVVM::MMAFrag::a));
  rest = rest.drop_front(lhs.size());
  ValueRange rhs = rest.take_front(countRegisters(NVVM::MMAFrag::b));
  product.lhsInLane = countElements(lhs.getTypes(), product.a);
  product.rhsInLane = countElements(rhs.getTypes(), product.b);
  replaceWithProduct(emitter, op, product, lhs, rhs,
                     rest.drop_front(rhs.size()));
  return true;
}

template <typename Op>
static bool expandOpaqueMove(Emitter &emitter, Op op) {
  constexpr bool loads = std::is_same_v<Op, NVVM::WMMALoadOp>;
  std::optional<ptx::ScalarType> format = parseFormat(op.getEltype());
  if (!format || format->bits < 8)
    return false;
  OpaqueFragment fragment{.rows = op.getM(),
                          .columns = op.getN(),
                          .elementBytes = format->getBytes(),
                          .isByColumns = op.getLayout() == NVVM::MMALayout::col,
                          .stores = !loads};
  Value registers;
  if constexpr (loads) {
    if (op.getFrag() != NVVM::MMAFrag::c)
      (op.getFrag() == NVVM::MMAFrag::a ? fragment.columns : fragment.rows) =
          op.getK();
    fragment.inLane = countElements(op.getType(), *format);
    registers = emitter.allocate(op.getType());
  } else {
    fragment.inLane = countElements(op.getArgs().getTypes(), *format);
    registers = emitter.spill(op.getArgs());
  }
  emitter.passPlace(loads ? "reads a matrix" : "writes a matrix", op.getPtr());
  emitter.sites.back().detail = fragment;
  emitter.call("move_fragment", {registers, emitter.toWord(op.getStride())});
  if constexpr (loads)
    emitter.replace(op, emitter.load(op.getType(), registers));
  else
    emitter.replace(op);
  return true;
}

/// The row has been passed. `registers` has one for each matrix.
static void moveRows(Emitter &emitter, Operation *op, Value registers,
                     int64_t matrices, bool isTransposed) {
  bool stores = op->getNumResults() == 0;
  emitter.call("move_rows",
               {registers, emitter.index(matrices), emitter.index(isTransposed),
                emitter.index(stores)});
  if (stores)
    return emitter.replace(op);
  emitter.replace(op, emitter.load(op->getResult(0).getType(), registers));
}

static bool expandRowsLoad(Emitter &emitter, nvgpu::LdMatrixOp load) {
  std::optional<int64_t> bytes = getWholeBytes(load.getSrcMemref().getType());
  int64_t matrices = load.getNumTiles();
  if (!bytes || matrices > 4)
    return false;
  std::string text = "reads " + emitter.nameOperand(load, load.getSrcMemref());
  // The lanes past the last matrix give addresses that nothing reads.
  Value isUsed = arith::CmpIOp::create(emitter, arith::CmpIPredicate::ult,
                                       emitter.query(Query::OwnLane),
                                       emitter.index(8 * matrices));
  checkRow(emitter, load.getSrcMemref(), load.getIndices(),
           arith::SelectOp::create(emitter, isUsed,
                                   emitter.index(ptx::chunkBytes / *bytes),
                                   emitter.index(0)),
           text);
  emitter.passPlace(text, load.getSrcMemref(), load.getIndices());
  moveRows(emitter, load, emitter.allocate(load.getType()), matrices,
           load.getTranspose());
  return true;
}

template <typename Op>
static bool expandRowsOp(Emitter &emitter, Op op) {
  if (op.getEltType() != NVVM::LdStMatrixEltType::B16)
    return false;
  bool isTransposed = op.getLayout() == NVVM::MMALayout::col;
  if constexpr (std::is_same_v<Op, NVVM::LdMatrixOp>) {
    emitter.passPlace("reads workgroup memory", op.getPtr());
    moveRows(emitter, op, emitter.allocate(op.getType()), op.getNum(),
             isTransposed);
  } else {
    emitter.passPlace("writes workgroup memory", op.getPtr());
    moveRows(emitter, op, emitter.spill(op.getSources()),
             op.getSources().size(), isTransposed);
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Warpgroups
//
// The ops of `nvgpu` leave the layout of a tile in workgroup memory to their
// lowering. So they have the descriptors and the steps that MLIR gives them.
//===----------------------------------------------------------------------===//

static constexpr int64_t rowsInProduct = 64;

static void expandDescriptor(Emitter &emitter,
                             nvgpu::WarpgroupGenerateDescriptorOp op) {
  nvgpu::TensorMapDescriptorType map = op.getTensorMap().getType();
  auto swizzle = uint64_t(map.getSwizzle());
  uint64_t width = swizzle ? ptx::chunkBytes << swizzle : 1;
  uint64_t leading = map.getTensor().getDimSize(0) * width / ptx::chunkBytes;
  uint64_t stride = 8 * width / ptx::chunkBytes;
  uint64_t fields = (4 - swizzle) % 4 << 62 | stride << 32 | leading << 16;
  Value start = arith::DivUIOp::create(
      emitter,
      arith::AndIOp::create(
          emitter, emitter.getElementAddress(op.getTensor(), {}),
          emitter.index((1 << ptx::descriptorAddressBits) - 1)),
      emitter.index(ptx::chunkBytes));
  emitter.replace(op, emitter.add(start, emitter.index(int64_t(fields))));
}

static void callWarpgroupProduct(Emitter &emitter, Value site, Value sums,
                                 Value lhs, Value rhs) {
  emitter.call("warpgroup_product", {site, sums, lhs, rhs});
}

static Value addProductSite(Emitter &emitter, const WarpgroupProduct &product) {
  Value site = emitter.addSite("reads a factor");
  emitter.sites.back().detail = product;
  return site;
}

static bool expandWarpgroupProduct(Emitter &emitter, nvgpu::WarpgroupMmaOp op) {
  MemRefType lhs = op.getDescriptorA().getType().getTensor();
  MemRefType rhs = op.getDescriptorB().getType().getTensor();
  WarpgroupProduct product;
  if (!setFormats(product, getNumberFormat(lhs.getElementType()),
                  getNumberFormat(rhs.getElementType()),
                  getNumberFormat(op.getType().getFragmented())) ||
      product.a.bits != 16)
    return false;
  product.m = rowsInProduct;
  product.n = rhs.getDimSize(1);
  product.k = 16;
  product.transposesA = op.getTransposeA().value_or(false);
  product.transposesB = op.getTransposeB().value_or(false);
  Value site = addProductSite(emitter, product);

  auto advance = [&](Value descriptor, int64_t elements) {
    return emitter.add(
        emitter.toWord(descriptor),
        emitter.index(elements * product.a.getBytes() / ptx::chunkBytes));
  };
  Value sums = emitter.spill(op.getMatrixC());
  int64_t depth = lhs.getDimSize(1);
  for (int64_t band : llvm::seq(lhs.getDimSize(0) / rowsInProduct))
    for (int64_t k = 0; k < depth; k += product.k)
      callWarpgroupProduct(
          emitter, site,
          emitter.add(
              emitter.toWord(sums),
              emitter.index(band * product.n / 2 * product.d.getBytes())),
          advance(op.getDescriptorA(), k + band * depth * depth),
          advance(op.getDescriptorB(), k * rhs.getDimSize(0)));
  Value kind = emitter.index(int64_t(CopyKind::WarpgroupProduct));
  emitter.call("commit_copies", kind);
  emitter.call("await_copies",
               {kind, emitter.index(int64_t(op.getWaitGroup()))});
  emitter.replace(op, emitter.load(op.getType(), sums));
  return true;
}

static bool expandWarpgroupProduct(Emitter &emitter, NVVM::WgmmaMmaAsyncOp op) {
  WarpgroupProduct product;
  if (!setFormats(product, parseFormat(op.getTypeA()),
                  parseFormat(op.getTypeB()), parseFormat(op.getTypeD())))
    return false;
  product.m = op.getShape().getM();
  product.n = op.getShape().getN();
  product.k = op.getShape().getK();
  product.saturates = op.getSatfinite() == NVVM::MMAIntOverflow::satfinite;
  product.transposesA = op.getLayoutA() == NVVM::MMALayout::col;
  product.transposesB = op.getLayoutB() == NVVM::MMALayout::row;
  product.accumulates = op.getScaleD() == NVVM::WGMMAScaleOut::one;
  product.scale = op.getScaleA() == op.getScaleB() ? 1 : -1;
  // The op may hold each f16 in a register of its own, or two.
  if (DataLayout().getTypeSize(op.getType()) !=
      product.n / 2 * product.d.getBytes())
    return false;
  Value sums = emitter.spill(op.getInouts());
  callWarpgroupProduct(
      emitter, addProductSite(emitter, product), emitter.toWord(sums),
      emitter.toWord(op.getDescriptorA()), emitter.toWord(op.getDescriptorB()));
  emitter.replace(op, emitter.load(op.getType(), sums));
  return true;
}

/// MLIR takes the thread's place from its id in x, whatever its warpgroup.
static void expandAccumulatorStore(Emitter &emitter,
                                   nvgpu::WarpgroupMmaStoreOp op) {
  auto type = cast<VectorType>(getCarrierType(op.getMatrixD().getType()));
  Value sums = emitter.castTo(type, op.getMatrixD());
  Value thread = emitter.query(Query::ThreadId);
  Value index = emitter.enterLoop(emitter.index(type.getNumElements()));
  // Gives value / unit % count * scale.
  auto getDigit = [&](Value value, int64_t unit, int64_t count, int64_t scale) {
    Value digit = arith::RemUIOp::create(
        emitter, arith::DivUIOp::create(emitter, value, emitter.index(unit)),
        emitter.index(count));
    return emitter.multiply(digit, emitter.index(scale));
  };
  int64_t inBand = op.getMatrixD().getType().getFragmented().getDimSize(1) / 2;
  Value row = emitter.add(emitter.add(getDigit(thread, 32, INT32_MAX, 16),
                                      getDigit(thread, 4, 8, 1)),
                          emitter.add(getDigit(index, inBand, INT32_MAX, 64),
                                      getDigit(index, 2, 2, 8)));
  Value column = emitter.add(
      emitter.add(getDigit(index, 4, inBand / 4, 8), getDigit(index, 1, 2, 1)),
      getDigit(thread, 1, 4, 2));
  memref::StoreOp::create(
      emitter, vector::ExtractOp::create(emitter, sums, OpFoldResult(index)),
      op.getDstMemref(), ValueRange{row, column});
  emitter.replace(op);
}

bool execute::expandFragmentOp(Emitter &emitter, Operation *op) {
  if (emitter.options.target->warpSize != ptx::warpLanes)
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case<NVVM::WMMALoadOp, NVVM::WMMAStoreOp>(
          [&](auto move) { return expandOpaqueMove(emitter, move); })
      .Case<nvgpu::MmaSyncOp, nvgpu::MmaSparseSyncOp>(
          [&](auto product) { return expandVectorProduct(emitter, product); })
      .Case<NVVM::MmaOp, NVVM::MmaSpOp>(
          [&](auto product) { return expandRegisterProduct(emitter, product); })
      .Case([&](NVVM::WMMAMmaOp product) {
        return expandOpaqueProduct(emitter, product);
      })
      .Case(
          [&](nvgpu::LdMatrixOp load) { return expandRowsLoad(emitter, load); })
      .Case<NVVM::LdMatrixOp, NVVM::StMatrixOp>(
          [&](auto rows) { return expandRowsOp(emitter, rows); })
      .Case<nvgpu::WarpgroupMmaOp, NVVM::WgmmaMmaAsyncOp>([&](auto product) {
        return expandWarpgroupProduct(emitter, product);
      })
      .Case([&](nvgpu::WarpgroupGenerateDescriptorOp descriptor) {
        expandDescriptor(emitter, descriptor);
        return true;
      })
      .Case([&](nvgpu::WarpgroupMmaInitAccumulatorOp init) {
        TypedAttr zeros = emitter.getZeroAttr(getCarrierType(init.getType()));
        emitter.replace(op,
                        arith::ConstantOp::create(emitter, zeros).getResult());
        return true;
      })
      .Case([&](nvgpu::WarpgroupMmaStoreOp store) {
        expandAccumulatorStore(emitter, store);
        return true;
      })
      .Default(false);
}
