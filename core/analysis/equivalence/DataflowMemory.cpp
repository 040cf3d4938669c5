//===- DataflowMemory.cpp - Buffers and accesses, for all sizes -----------===//

#include "core/analysis/equivalence/DataflowBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;
using namespace loopmap::equivalence;

Set equivalence::makeSizes(const IslContext &isl, TypeRange types,
                           const ProofOptions &options) {
  // The bits of each integer, and 0 for a dimension. An index has no bounds.
  constexpr unsigned unbounded = 65;
  SmallVector<unsigned> widths;
  for (auto [argument, type] : llvm::zip(options.arguments, types)) {
    widths.append(llvm::count(argument.shape, ShapedType::kDynamic), 0);
    if (type.isIntOrIndex() && !argument.integer)
      widths.push_back(type.isIndex() ? unbounded
                                      : type.getIntOrFloatBitWidth());
  }
  isl_space *space = isl_space_set_alloc(isl.get(), widths.size(), 0);
  for (unsigned number : llvm::seq(widths.size()))
    space = isl_space_set_dim_name(space, isl_dim_param, number,
                                   ("p" + std::to_string(number)).c_str());
  Set sizes = isl_set_universe(space);
  for (auto [number, bits] : llvm::enumerate(widths)) {
    Aff size = makeVariable(sizes, isl_dim_param, number);
    if (bits != unbounded)
      sizes = sizes & (makeConstant(sizes, llvm::minIntN(bits)) <= size);
    if (bits != 0 && bits != unbounded)
      sizes = sizes & (size <= makeConstant(sizes, llvm::maxIntN(bits)));
  }
  return sizes;
}

/// Whether the strides that the type states may put two elements in one place.
static bool mayOverlapItself(MemRefType type) {
  if (type.getLayout().isIdentity())
    return false;
  SmallVector<std::pair<int64_t, int64_t>> dims;
  for (auto [stride, size] :
       llvm::zip(type.getStridesAndOffset().first, type.getShape()))
    if (ShapedType::isStatic(stride) && size != 1)
      dims.emplace_back(std::abs(stride), size);
  llvm::sort(dims);
  __int128 span = 1;
  for (auto [stride, size] : dims) {
    if (stride < span)
      return true;
    span += __int128(stride) *
            (ShapedType::isDynamic(size) ? INT64_MAX / 2 : size - 1);
  }
  return false;
}

FlowBuffer &DataflowBuilder::addBuffer(Register into, std::string name,
                                       Subscripts sizes, FlowNode *contents) {
  FlowBuffer &buffer = flow.buffers.emplace_back(std::move(name), scope,
                                                 std::move(sizes), contents);
  facts[into].view = std::make_shared<View>(&buffer);
  return buffer;
}

bool DataflowBuilder::bindArguments() {
  unsigned parameters = 0;
  auto getSize = [&](std::optional<int64_t> known) {
    return known ? makeConstant(getDomain(), *known)
                 : makeVariable(getDomain(), isl_dim_param, parameters++);
  };
  func::FuncOp function = program.function;
  for (auto [argument, type, registers] : llvm::zip(
           options.arguments, function.getArgumentTypes(), program.arguments)) {
    if (type.isIntOrIndex()) {
      std::optional<int64_t> known = argument.integer;
      if (known && !type.isIndex())
        known = llvm::SignExtend64(*known, type.getIntOrFloatBitWidth());
      facts[registers[0]] = {{getSize(known)}};
      continue;
    }
    auto memref = dyn_cast<MemRefType>(type);
    if (!memref) {
      facts[registers[0]].node = getLeaf(&argument);
      if (registers.size() > 1)
        return fail(
            "a vector argument is modelled only where all sizes are known");
      continue;
    }
    if (mayOverlapItself(memref))
      return fail("the elements of " + argument.label + " may overlap");
    Subscripts sizes;
    for (auto [size, each] :
         llvm::zip(argument.shape,
                   llvm::drop_begin(registers, ViewLayout::FirstSize))) {
      sizes.push_back(getSize(
          ShapedType::isDynamic(size) ? std::nullopt : std::optional(size)));
      facts[each] = {{sizes.back()}};
    }
    auto [strides, offset] = memref.getStridesAndOffset();
    for (auto [stride, each] :
         llvm::zip(strides, ArrayRef(registers).take_back(strides.size())))
      if (ShapedType::isStatic(stride))
        facts[each] = {{getSize(stride)}};
    if (ShapedType::isStatic(offset))
      facts[registers[ViewLayout::Offset]] = {{getSize(offset)}};
    addBuffer(registers[0], argument.label, sizes, getLeaf(&argument));
  }
  return true;
}

bool DataflowBuilder::allocate(const Instruction &op) {
  if (op.code == Code::Free) {
    const View *view = facts[op.in[0]].view.get();
    if (!view || view->buffer->scope != scope ||
        view->buffer->contents != undefined || view->buffer->isOnStack ||
        std::exchange(view->buffer->isFreed, true))
      return fail("a buffer is not freed where it is allocated");
    return true;
  }
  Subscripts sizes;
  for (Register each : op.in) {
    sizes.push_back(getNumber(each, "the size of " + op.name));
    if (!sizes.back())
      return false;
    require(makeConstant(getDomain(), 0) <= sizes.back(),
            "the size of " + op.name + " may be negative");
  }
  FlowBuffer &buffer = addBuffer(op.out[0], op.name, sizes, undefined);
  buffer.isWorkgroup = isWorkgroupMemory(op.memref);
  buffer.isOnStack = isa<memref::AllocaOp>(op.op);
  if (op.code == Code::Allocate)
    return true;
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op.op, cast<memref::GetGlobalOp>(op.op).getNameAttr());
  ElementsAttr elements =
      global.isExternal() ? nullptr : global.getConstantInitValue();
  if (!elements)
    return fail(
        "a global that is not constant is modelled only where all sizes "
        "are known");
  buffer.scope = &flow.scopes.front();
  buffer.contents = getLeaf(elements.getAsOpaquePointer());
  buffer.isConstant = true;
  return true;
}

/// Views of bytes that do not overlap are as good as buffers of their own.
bool DataflowBuilder::viewBytes(const Instruction &op, FlowBuffer &whole) {
  MemRefType type = cast<memref::ViewOp>(op.op).getType();
  std::optional<int64_t> first, size = getConstant(whole.sizes[0]);
  if (facts[op.in[1]].affine)
    first = getConstant(getNumber(op.in[1], ""));
  if (!first || !size || !type.hasStaticShape() ||
      facts[op.in[0]].view->resolve || whole.whole ||
      whole.contents != undefined || !whole.writes.empty() ||
      !whole.reads.empty())
    return fail("this view of " + whole.name +
                " is modelled only where all sizes are known");
  auto [scalar, lanes] = getScalars(type.getElementType());
  int64_t end = *first + type.getNumElements() * lanes * getScalarBytes(scalar);
  if (*first < 0 || end > *size || llvm::any_of(whole.viewed, [&](auto other) {
        return other.first < end && *first < other.second;
      }))
    return fail("the views of " + whole.name + " overlap, or leave it");
  whole.viewed.emplace_back(*first, end);
  FlowBuffer &buffer = addBuffer(
      op.out[0], whole.name,
      llvm::map_to_vector(type.getShape(),
                          [&](int64_t each) {
                            return makeConstant(whole.scope->domain, each);
                          }),
      undefined);
  buffer.scope = whole.scope;
  buffer.whole = &whole;
  buffer.isWorkgroup = whole.isWorkgroup;
  return true;
}

bool DataflowBuilder::makeView(const Instruction &op) {
  std::shared_ptr<View> source = facts[op.in[0]].view;
  if (!source)
    return fail("which buffer a memref is varies");
  if (op.code == Code::ViewBytes)
    return viewBytes(op, *source->buffer);
  Subscripts parts;
  for (Register each : llvm::drop_begin(op.in))
    if (!parts.emplace_back(
            getNumber(each, "a view of " + source->buffer->name)))
      return false;

  std::function<Subscripts(Subscripts, const Set &)> toSource;
  bool isAffine = true;
  if (op.code == Code::Slice) {
    for (size_t at = 1; at < parts.size(); at += 2)
      isAffine &= getConstant(parts[at]).has_value();
    toSource = [parts, dropped = op.number](const Subscripts &own,
                                            const Set &domain) {
      Subscripts result;
      const Aff *next = own.begin();
      for (size_t dim = 0; 2 * dim < parts.size(); ++dim) {
        result.push_back(extend(parts[2 * dim], countDims(domain)));
        if (!(dropped >> dim & 1))
          result.back() = result.back() + *next++ * extend(parts[2 * dim + 1],
                                                           countDims(domain));
      }
      return result;
    };
  } else {
    auto expand = dyn_cast<memref::ExpandShapeOp>(op.op);
    auto groups =
        expand ? expand.getReassociationIndices()
               : cast<memref::CollapseShapeOp>(op.op).getReassociationIndices();
    for (const auto &group : groups)
      for (int64_t dim : llvm::drop_begin(group))
        isAffine &= getConstant(parts[dim]).value_or(0) > 0;
    size_t rank = cast<MemRefType>(op.op->getOperand(0).getType()).getRank();
    toSource = [=, expands = bool(expand)](const Subscripts &own,
                                           const Set &domain) {
      Subscripts result(rank, makeConstant(domain, 0));
      auto getSize = [&](int64_t dim) {
        return extend(parts[dim], countDims(domain));
      };
      for (auto [whole, group] : llvm::enumerate(groups)) {
        if (expands) {
          result[whole] = own[group[0]];
          for (int64_t dim : llvm::drop_begin(group))
            result[whole] = result[whole] * getSize(dim) + own[dim];
          continue;
        }
        Aff rest = own[whole];
        for (int64_t dim : llvm::reverse(llvm::drop_begin(group))) {
          Aff higher = floorDivide(rest, getSize(dim));
          result[dim] = rest - higher * getSize(dim);
          rest = higher;
        }
        result[group[0]] = rest;
      }
      return result;
    };
  }
  if (!isAffine)
    return fail("a view of " + source->buffer->name +
                " is not an affine function of the sizes and counters");
  facts[op.out[0]].view = std::make_shared<View>(
      source->buffer, [source, toSource](Subscripts own, const Set &domain) {
        own = toSource(std::move(own), domain);
        return source->resolve ? source->resolve(std::move(own), domain) : own;
      });
  return true;
}

FlowAccess *DataflowBuilder::addAccess(const View &view, Subscripts subscripts,
                                       int64_t lane, size_t position) {
  FlowBuffer &buffer = *view.buffer;
  if (buffer.isFreed || (buffer.whole && buffer.whole->isFreed) ||
      !buffer.viewed.empty()) {
    fail(buffer.name +
         " is used after it is freed, or beside a view of its bytes");
    return nullptr;
  }
  const Set &domain = getDomain();
  if (view.resolve) {
    subscripts = view.resolve(subscripts, domain);
    for (auto [subscript, size] : llvm::zip(subscripts, buffer.sizes))
      require((makeConstant(domain, 0) <= subscript) &
                  (subscript < extend(size, countDims(domain))),
              "an access may leave " + buffer.name);
  }
  if (lane >= 0)
    subscripts.push_back(makeConstant(domain, lane));
  Map elements = projectOnto(domain, buffer.scope->levels.size());
  for (const Aff &subscript : subscripts)
    elements = isl_map_flat_range_product(
        elements.copy(), isl_map_from_pw_aff(subscript.copy()));
  return &flow.accesses.emplace_back(scope, position, &buffer,
                                     coalesce(elements));
}

FlowNode *DataflowBuilder::read(FlowAccess &access) {
  access.buffer->reads.push_back(&access);
  FlowNode *value = addNode(FlowNode::Copy);
  value->access = &access;
  return value;
}

bool DataflowBuilder::access(const Instruction &op) {
  const View *view = facts[op.in[ViewLayout::Buffer]].view.get();
  if (!view)
    return fail("which buffer a memref is varies");
  const std::string &name = view->buffer->name;
  Subscripts subscripts;
  for (unsigned dim : llvm::seq(op.rank)) {
    Aff size =
        getNumber(op.in[ViewLayout::FirstSize + dim], "a size of " + name);
    Aff subscript = getNumber(op.in[ViewLayout::getCount(op.rank) + dim],
                              "a subscript of " + name);
    if (!size || !subscript)
      return false;
    require((makeConstant(getDomain(), 0) <= subscript) & (subscript < size),
            "an access may leave " + name);
    subscripts.push_back(subscript);
  }
  FlowAccess *made = addAccess(*view, subscripts, op.lanes > 1 ? op.number : -1,
                               getPosition(op));
  if (!made)
    return false;
  if (op.code == Code::Load) {
    facts[op.out[0]].node = read(*made);
    return true;
  }
  if (view->buffer->isConstant)
    return fail("a constant is written");

  Origins value = use(facts[op.in.back()]), old;
  if (op.code == Code::Update || !path.empty())
    old = use({.node = read(flow.accesses.emplace_back(*made))});
  auto apply = [&](OperatorId id, SmallVector<Origins, 2> operands) {
    FlowNode *node = addNode(FlowNode::Operation, std::move(operands));
    node->id = id;
    value = use({.node = node});
  };
  if (op.code == Code::Update)
    apply(op.id, {old, value});
  for (auto [test, holds] : llvm::reverse(path))
    apply(operators.get({Meaning::Select, op.scalar,
                         IntegerType::get(op.op->getContext(), 1)}),
          {use(facts[test]), holds ? value : old, holds ? old : value});
  ++made->position;
  made->value = std::move(value);
  made->buffer->writes.push_back(made);
  return true;
}

bool DataflowBuilder::addOutput(const std::string &label, Type type,
                                ArrayRef<Register> registers) {
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref) {
    for (Register each : registers)
      flow.outputs.push_back({label, {}, use(facts[each])});
    return true;
  }
  const View *view = facts[registers[ViewLayout::Buffer]].view.get();
  if (!view)
    return fail("which buffer " + label + " is varies");
  Subscripts sizes, subscripts;
  for (Register each : registers.slice(ViewLayout::FirstSize, memref.getRank()))
    if (!sizes.emplace_back(getNumber(each, "a size of " + label)))
      return false;
  size_t end = 2 * program.instructions.size();
  FlowScope &all = flow.scopes.emplace_back(extend(getDomain(), sizes.size()));
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    subscripts.push_back(makeVariable(all.domain, isl_dim_set, dim));
    all.domain = all.domain &
                 (makeConstant(all.domain, 0) <= subscripts.back()) &
                 (subscripts.back() < extend(size, sizes.size()));
    all.levels.push_back({FlowScope::Level::Sequential, end});
  }
  llvm::SaveAndRestore inside(scope, &std::as_const(all));
  unsigned lanes = getScalars(memref.getElementType()).second;
  for (int64_t lane : llvm::seq(lanes)) {
    FlowAccess *made = addAccess(*view, subscripts, lanes > 1 ? lane : -1, end);
    if (!made)
      return false;
    flow.outputs.push_back({label, sizes, use({.node = read(*made)})});
  }
  return true;
}
