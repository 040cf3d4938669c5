//===- MemoryTranslation.cpp - Views and accesses as instructions ---------===//

#include "core/analysis/equivalence/Translator.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;
using namespace loopmap::equivalence;

unsigned equivalence::getScalarBytes(Type scalar) {
  if (auto complex = dyn_cast<ComplexType>(scalar))
    return 2 * getScalarBytes(complex.getElementType());
  if (scalar.isIndex())
    return 8;
  return scalar.isIntOrFloat() ? llvm::PowerOf2Ceil(llvm::divideCeil(
                                     scalar.getIntOrFloatBitWidth(), 8))
                               : 0;
}

bool equivalence::isWorkgroupMemory(MemRefType type) {
  auto number = dyn_cast_if_present<IntegerAttr>(type.getMemorySpace());
  return gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type) ||
         (number && number.getValue() == 3);
}

bool equivalence::hasOpenStrides(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && !memref.getLayout().isIdentity() &&
         ShapedType::isDynamicShape(memref.getStridesAndOffset().first);
}

bool equivalence::fillsItsBytes(Type scalar) {
  return !scalar.isIntOrFloat() ||
         scalar.getIntOrFloatBitWidth() == 8 * getScalarBytes(scalar);
}

/// Whether its scalars lie side by side, with no padding and no packing.
static bool hasPlainBytes(Type element) {
  auto [scalar, lanes] = getScalars(element);
  return lanes == 1 || (llvm::isPowerOf2_32(lanes) && fillsItsBytes(scalar));
}

static ArrayRef<Register> getViewSizes(ArrayRef<Register> view) {
  view = view.drop_front(ViewLayout::FirstSize);
  return view.take_front(view.size() / 2);
}

static ArrayRef<Register> getViewStrides(ArrayRef<Register> view) {
  return view.take_back(getViewSizes(view).size());
}

/// A dense view of all of `buffer`.
Registers Translator::makeView(MemRefType type, Register buffer,
                               ArrayRef<Register> sizes) {
  Registers view = {buffer, index(0), index(0)};
  view.append(sizes.begin(), sizes.end());
  Register stride = index(1);
  for (Register size : llvm::reverse(sizes)) {
    view.insert(view.begin() + ViewLayout::FirstSize + sizes.size(), stride);
    stride = compute(Meaning::Multiply, size, stride);
  }
  if (!type.getLayout().isIdentity())
    stop("a buffer is allocated with a layout");
  return view;
}

Registers Translator::emitAllocation(Value memref, ValueRange dynamicSizes) {
  auto type = cast<MemRefType>(memref.getType());
  Registers sizes, buffer = allocate(1);
  auto next = dynamicSizes.begin();
  for (int64_t size : type.getShape())
    sizes.push_back(ShapedType::isDynamic(size) ? getOne(*next++)
                                                : index(size));
  Instruction &made = program.instructions[emit(
      isa_and_present<memref::GetGlobalOp>(memref.getDefiningOp())
          ? Code::Global
          : Code::Allocate,
      sizes, buffer)];
  made.memref = type;
  made.name = options.getName(memref);
  if (made.name.empty())
    made.name = "a buffer";
  return makeView(type, buffer[0], sizes);
}

Instruction &Translator::emitAccess(Code code, Value memref,
                                    ArrayRef<Register> indices, unsigned lane) {
  Instruction &access = program.instructions[emit(code, get(memref), {}, lane)];
  access.in.append(indices.begin(), indices.end());
  access.memref = cast<MemRefType>(memref.getType());
  access.rank = indices.size();
  std::tie(access.scalar, access.lanes) =
      getScalars(access.memref.getElementType());
  access.bytes = getScalarBytes(access.scalar);
  return access;
}

Register Translator::load(Value memref, ArrayRef<Register> indices,
                          unsigned lane) {
  return (emitAccess(Code::Load, memref, indices, lane).out = allocate(1))[0];
}

void Translator::store(Register value, Value memref, ArrayRef<Register> indices,
                       unsigned lane, Code code) {
  emitAccess(code, memref, indices, lane).in.push_back(value);
}

Registers Translator::advance(ArrayRef<Register> indices, int64_t steps) {
  Registers moved(indices);
  if (!moved.empty())
    moved.back() = compute(Meaning::Add, moved.back(), index(steps));
  return moved;
}

bool Translator::translateReshape(Operation *op) {
  Registers source = get(op->getOperand(0)), sizes, strides, many;
  ArrayRef<Register> oldSizes = getViewSizes(source),
                     oldStrides = getViewStrides(source);
  auto type = cast<MemRefType>(op->getResult(0).getType());
  if (oldSizes.empty() || type.getRank() == 0) {
    sizes = strides = Registers(type.getRank(), index(1));
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    for (OpFoldResult size : expand.getMixedOutputShape())
      sizes.push_back(getIndex(size));
    strides.resize(sizes.size());
    for (auto [dim, group] :
         llvm::enumerate(expand.getReassociationIndices())) {
      Register stride = oldStrides[dim], count = index(1);
      for (int64_t part : llvm::reverse(group)) {
        strides[part] = compute(Meaning::Multiply, stride, count);
        count = compute(Meaning::Multiply, sizes[part], count);
      }
      emit(Code::Assert,
           compare(arith::CmpIPredicate::eq, count, oldSizes[dim]));
    }
    many = sizes;
  } else {
    auto collapse = cast<memref::CollapseShapeOp>(op);
    // Only then is each group sure to be contiguous.
    if (!collapse.getSrcType().getLayout().isIdentity())
      return false;
    for (const auto &group : collapse.getReassociationIndices()) {
      Register count = index(1);
      for (int64_t part : group)
        count = compute(Meaning::Multiply, oldSizes[part], count);
      sizes.push_back(count);
      strides.push_back(oldStrides[group.back()]);
    }
    many.assign(oldSizes);
  }
  Registers view(ArrayRef(source).take_front(ViewLayout::FirstSize));
  view[ViewLayout::Buffer] = allocate(1)[0];
  many.insert(many.begin(), source[ViewLayout::Buffer]);
  emit(Code::Reshape, many, view[ViewLayout::Buffer]);
  view.append(sizes);
  view.append(strides);
  values[op->getResult(0)] = view;
  return true;
}

void Translator::assertInsideSource(OffsetSizeAndStrideOpInterface slice) {
  Registers source = get(slice->getOperand(0));
  for (auto [offset, size, step, limit] :
       llvm::zip(slice.getMixedOffsets(), slice.getMixedSizes(),
                 slice.getMixedStrides(), getViewSizes(source))) {
    Register first = getIndex(offset), count = getIndex(size);
    Register last = compute(Meaning::Add,
                            compute(Meaning::Multiply,
                                    compute(Meaning::Add, count, index(-1)),
                                    getIndex(step)),
                            first);
    emitIf(compare(arith::CmpIPredicate::sgt, count, index(0)), [&] {
      for (Register end : {first, last}) {
        emit(Code::Assert, compare(arith::CmpIPredicate::sge, end, index(0)));
        emit(Code::Assert, compare(arith::CmpIPredicate::slt, end, limit));
      }
    });
  }
}

bool Translator::translateView(Operation *op) {
  auto copyBuffer = [&](Code code, ArrayRef<Register> in, int64_t number = 0) {
    Registers buffer = allocate(1);
    emit(code, in, buffer, number);
    return buffer[0];
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<memref::MemorySpaceCastOp, memref::AssumeAlignmentOp>(
          [&](Operation *) {
            bind(op->getResults(), get(op->getOperand(0)));
            return true;
          })
      .Case([&](memref::CastOp cast) {
        Registers view = get(cast.getSource());
        auto from = llvm::cast<MemRefType>(cast.getSource().getType());
        auto to = llvm::cast<MemRefType>(cast.getType());
        auto getParts = [](MemRefType type) {
          auto [strides, offset] = type.getStridesAndOffset();
          SmallVector<int64_t> parts = {offset};
          llvm::append_range(parts, type.getShape());
          parts.append(strides);
          return parts;
        };
        for (auto [held, old, wanted] :
             llvm::zip(llvm::drop_begin(view, ViewLayout::Offset),
                       getParts(from), getParts(to)))
          if (ShapedType::isDynamic(old) && ShapedType::isStatic(wanted)) {
            emit(Code::Assert,
                 compare(arith::CmpIPredicate::eq, held, index(wanted)));
            held = index(wanted);
          }
        // The type leaves these strides dynamic, and yet fixes them.
        if (to.getLayout().isIdentity() && !from.getLayout().isIdentity()) {
          Registers dense = makeView(to, view.front(), getViewSizes(view));
          for (auto [held, wanted] :
               llvm::zip(getViewStrides(view), getViewStrides(dense)))
            if (held != wanted)
              emit(Code::Assert,
                   compare(arith::CmpIPredicate::eq, held, wanted));
        }
        values[cast] = view;
        return true;
      })
      .Case([&](memref::DimOp dim) {
        Registers view = get(dim.getSource());
        std::optional<int64_t> number = dim.getConstantIndex();
        if (!number || size_t(*number) >= getViewSizes(view).size())
          return false;
        values[dim] = {getViewSizes(view)[*number]};
        return true;
      })
      .Case([&](memref::SubViewOp slice) {
        // Open strides are run as dense ones, where an access past the end of a
        // row would land in the next.
        if (llvm::any_of(program.function.getArgumentTypes(), hasOpenStrides))
          assertInsideSource(slice);
        Registers source = get(slice.getSource()), sizes, strides;
        Registers in = {source[ViewLayout::Buffer]};
        Register offset = source[ViewLayout::Offset];
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        int64_t droppedBits = 0;
        for (auto [dim, first, size, step, stride] :
             llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                             slice.getMixedStrides(), getViewStrides(source))) {
          in.append({getIndex(first), getIndex(step)});
          offset = compute(Meaning::Add,
                           compute(Meaning::Multiply, getIndex(first), stride),
                           offset);
          if (dropped[dim]) {
            droppedBits |= int64_t(1) << dim;
            continue;
          }
          sizes.push_back(getIndex(size));
          strides.push_back(compute(Meaning::Multiply, stride, getIndex(step)));
        }
        Registers view = {copyBuffer(Code::Slice, in, droppedBits),
                          source[ViewLayout::Start], offset};
        view.append(sizes);
        view.append(strides);
        values[slice] = view;
        return dropped.size() < 63;
      })
      .Case<memref::ExpandShapeOp, memref::CollapseShapeOp>(
          [&](Operation *) { return translateReshape(op); })
      .Case([&](memref::ViewOp bytes) {
        Registers source = get(bytes.getSource()), sizes;
        auto next = bytes.getSizes().begin();
        for (int64_t size : bytes.getType().getShape())
          sizes.push_back(ShapedType::isDynamic(size) ? getOne(*next++)
                                                      : index(size));
        Register shift = getOne(bytes.getByteShift());
        Registers view = makeView(
            bytes.getType(),
            copyBuffer(Code::ViewBytes, {source[ViewLayout::Buffer], shift}),
            sizes);
        view[ViewLayout::Start] =
            compute(Meaning::Add, shift, source[ViewLayout::Start]);
        values[bytes] = view;
        return hasPlainBytes(bytes.getType().getElementType());
      })
      .Case([&](memref::ReinterpretCastOp cast) {
        Registers source = get(cast.getSource());
        Registers view = {copyBuffer(Code::Reinterpret, source.front()),
                          source[ViewLayout::Start]};
        for (const auto &part : {cast.getMixedOffsets(), cast.getMixedSizes(),
                                 cast.getMixedStrides()})
          for (OpFoldResult each : part)
            view.push_back(getIndex(each));
        values[cast] = view;
        return true;
      })
      .Case([&](memref::ExtractStridedMetadataOp parts) {
        Registers source = get(parts.getSource());
        Registers all = {copyBuffer(Code::Reinterpret, source.front()),
                         source[ViewLayout::Start], index(0)};
        all.append(source.begin() + ViewLayout::Offset, source.end());
        bind(op->getResults(), all);
        return true;
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        values[address] = {constant(nullptr)};
        return true;
      })
      .Default(false);
}

bool Translator::translateMemory(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<memref::AllocOp, memref::AllocaOp, gpu::AllocOp>([&](auto alloc) {
        values[alloc.getMemref()] =
            emitAllocation(alloc.getMemref(), alloc.getDynamicSizes());
        for (Value token : op->getResults().drop_front())
          values[token] = {index(0)};
        return true;
      })
      .Case([&](memref::GetGlobalOp global) {
        values[global] = emitAllocation(global, {});
        return true;
      })
      .Case<memref::DeallocOp, gpu::DeallocOp>([&](auto dealloc) {
        emit(Code::Free, getOne(dealloc.getMemref()));
        bind(op->getResults(), index(0));
        return true;
      })
      .Case([&](memref::LoadOp read) {
        Registers lanes, indices = get(ValueRange(read.getIndices()));
        for (unsigned lane : llvm::seq(getScalars(read.getType()).second))
          lanes.push_back(load(read.getMemref(), indices, lane));
        values[read] = lanes;
        return true;
      })
      .Case([&](memref::StoreOp write) {
        for (auto [lane, value] : llvm::enumerate(get(Value(write.getValue()))))
          store(value, write.getMemref(), get(ValueRange(write.getIndices())),
                lane);
        return true;
      })
      .Case([&](memref::AtomicRMWOp atomic) {
        using Kind = arith::AtomicRMWKind;
        static constexpr std::pair<Kind, Meaning> meanings[] = {
            {Kind::addf, Meaning::AddF},
            {Kind::addi, Meaning::Add},
            {Kind::andi, Meaning::And},
            {Kind::maximumf, Meaning::MaximumF},
            {Kind::maxnumf, Meaning::MaxNumF},
            {Kind::maxs, Meaning::MaxS},
            {Kind::maxu, Meaning::MaxU},
            {Kind::minimumf, Meaning::MinimumF},
            {Kind::minnumf, Meaning::MinNumF},
            {Kind::mins, Meaning::MinS},
            {Kind::minu, Meaning::MinU},
            {Kind::mulf, Meaning::MultiplyF},
            {Kind::muli, Meaning::Multiply},
            {Kind::ori, Meaning::Or},
            {Kind::xori, Meaning::Xor}};
        const auto *known = llvm::find_if(meanings, [&](const auto &pair) {
          return pair.first == atomic.getKind();
        });
        if (known == std::end(meanings) || !atomic.use_empty())
          return false;
        Instruction &update = emitAccess(Code::Update, atomic.getMemref(),
                                         get(ValueRange(atomic.getIndices())));
        update.in.push_back(getOne(atomic.getValue()));
        update.id = operators.get(known->second, atomic.getType());
        return true;
      })
      .Default(false);
}
