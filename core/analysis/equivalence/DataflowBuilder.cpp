//===- DataflowBuilder.cpp - Values and control flow, for all sizes -------===//

#include "core/analysis/equivalence/DataflowBuilder.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;
using namespace loopmap::equivalence;

bool DataflowBuilder::fail(const Twine &obstacle) {
  if (flow.obstacle.empty())
    flow.obstacle = obstacle.str();
  return false;
}

void DataflowBuilder::require(const Set &holds, const Twine &fault) {
  if (isReference && !path.empty())
    return;
  Set broken = getDomain() - holds;
  if (isEmpty(broken))
    return;
  if (flow.fault.empty())
    flow.fault = fault.str();
  flow.invalid = coalesce(flow.invalid |
                          isl_set_from_params(isl_set_params(broken.copy())));
}

FlowNode *DataflowBuilder::addNode(FlowNode::Kind kind,
                                   SmallVector<Origins, 2> operands) {
  return &flow.nodes.emplace_back(FlowNode{
      .kind = kind, .domain = getDomain(), .operands = std::move(operands)});
}

FlowNode *DataflowBuilder::getLeaf(const void *key) {
  FlowNode *&leaf = leaves[key];
  if (!leaf)
    leaf =
        &flow.nodes.emplace_back(FlowNode{.kind = FlowNode::Leaf, .key = key});
  return leaf;
}

Origins DataflowBuilder::use(const Fact &fact) {
  if (fact.affine)
    return {{getLeaf(nullptr),
             restrictTo(
                 isl_map_from_pw_aff(fact.affine.getNumber(getDomain()).copy()),
                 getDomain())}};
  FlowNode *node = fact.node ? fact.node : undefined;
  return {{node, projectOnto(getDomain(), countDims(node->domain))}};
}

Aff DataflowBuilder::getNumber(Register each, const Twine &what) {
  if (facts[each].affine)
    return facts[each].affine.getNumber(getDomain());
  fail(what + " is not an affine function of the sizes and counters");
  return nullptr;
}

DataflowBuilder::Fact
DataflowBuilder::chooseFact(const Set &where, const Fact &a, const Fact &b) {
  Set first = getDomain() & where, second = getDomain() - where;
  if (isEmpty(first) || isEmpty(second))
    return isEmpty(first) ? b : a;
  if (a.affine && b.affine)
    return {
        {choose(where, a.affine.getNumber(first), b.affine.getNumber(second))}};
  Origins origins;
  for (const auto &[fact, domain] :
       {std::pair(&a, first), std::pair(&b, second)}) {
    FlowScope part{domain};
    llvm::SaveAndRestore inside(scope, &std::as_const(part));
    llvm::append_range(origins, use(*fact));
  }
  return {.node = addNode(FlowNode::Copy, {origins})};
}

/// The offsets and strides of views are computed only for `Executor`.
void DataflowBuilder::findNeededRegisters() {
  isNeeded.resize(program.registerCount);
  for (const Registers &result : program.results)
    for (Register each : result)
      isNeeded.set(each);
  for (const Instruction &op : llvm::reverse(program.instructions)) {
    if (op.code == Code::Compute && !isNeeded[op.out[0]] &&
        !operators[op.id].isDivision())
      continue;
    if (op.code == Code::Compute)
      isNeeded.set(op.out[0]);
    size_t strides = ViewLayout::FirstSize + op.rank;
    for (auto [at, each] : llvm::enumerate(op.in))
      if (op.code == Code::Threads
              ? at < 3
              : !op.scalar ||
                    !(at == ViewLayout::Start || at == ViewLayout::Offset ||
                      (at >= strides && at < strides + op.rank)))
        isNeeded.set(each);
  }
}

bool DataflowBuilder::compute(const Instruction &op) {
  const Operator &what = operators[op.id];
  Fact &out = facts[op.out[0]];
  auto in = llvm::map_to_vector<3>(
      op.in, [&](Register each) { return facts[each].affine; });
  if (what.meaning == Meaning::Select && in[0]) {
    out = chooseFact(in[0].getTruth(getDomain()), facts[op.in[1]],
                     facts[op.in[2]]);
    return true;
  }
  if (what.isOnIntegers() &&
      llvm::all_of(in, [](auto &each) { return bool(each); }))
    out.affine = evaluateAffine(what, in, getDomain());
  if (out.affine)
    return true;
  if (what.isDivision() && !isReference) {
    if (!in[1])
      return fail("a divisor depends on data");
    require(makeConstant(getDomain(), 0) < in[1].getNumber(getDomain()),
            "a divisor may not be positive");
  }
  out.node = addNode(FlowNode::Operation,
                     llvm::map_to_vector<2>(op.in, [&](Register each) {
                       return use(facts[each]);
                     }));
  out.node->id = op.id;
  return true;
}

bool DataflowBuilder::walkIn(FlowScope inner, size_t first, size_t end) {
  if (isEmpty(inner.domain))
    return true;
  inner.domain = coalesce(inner.domain);
  llvm::SaveAndRestore inside(
      scope, &std::as_const(flow.scopes.emplace_back(std::move(inner))));
  return walk(first, end);
}

bool DataflowBuilder::walkIf(size_t position) {
  const Instruction &op = program.instructions[position];
  size_t middle = op.target, end = program.instructions[middle].target;
  if (const AffineValue &condition = facts[op.in[0]].affine) {
    Set holds = condition.getTruth(getDomain());
    return walkIn({getDomain() & holds, scope->levels}, position + 1, middle) &&
           (middle + 1 == end ||
            walkIn({getDomain() - holds, scope->levels}, middle + 1, end));
  }
  path.emplace_back(op.in[0], true);
  bool isDone = walk(position + 1, middle);
  path.back().second = false;
  isDone = isDone && walk(middle + 1, end);
  path.pop_back();
  return isDone;
}

bool DataflowBuilder::walkFor(size_t position) {
  const Instruction &op = program.instructions[position];
  auto kind = LoopKind(op.number);
  if (block && kind >= LoopKind::MappedToThreads &&
      (kind == LoopKind::MappedToBlocks ||
       llvm::any_of(block->levels, [](FlowScope::Level level) {
         return level.kind == FlowScope::Level::Thread;
       })))
    return fail("a mapped loop stands inside a launch");
  Aff lower = getNumber(op.in[0], "the bound of a loop"),
      upper = getNumber(op.in[1], "the bound of a loop"),
      step = getNumber(op.in[2], "the step of a loop");
  if (!flow.obstacle.empty())
    return false;
  const Set &outer = getDomain();
  Set runs = lower < upper;
  require(!runs | (makeConstant(outer, 0) < step),
          "a step may not be positive");
  auto requireNoOverflow = [&](const FlowScope &body, const Aff &counter) {
    Type type =
        kind == LoopKind::Sequential ? op.op->getOperand(0).getType() : Type();
    if (!type || !type.isInteger() || type.isInteger(64))
      return;
    llvm::SaveAndRestore inside(scope, &body);
    require(counter + extend(step, countDims(body.domain)) <=
                makeConstant(body.domain,
                             llvm::maxIntN(type.getIntOrFloatBitWidth())),
            "the counter of a loop may overflow");
  };
  auto carried = llvm::zip(llvm::drop_begin(op.in, 3), llvm::drop_begin(op.out),
                           program.instructions[op.target].in);

  // A loop that runs at most once needs no dimension.
  Set repeats = outer & (lower + step < upper) & runs;
  if (isEmpty(repeats)) {
    requireNoOverflow({outer & runs, scope->levels}, lower);
    facts[op.out[0]] = {{lower}};
    for (auto [first, value, next] : carried)
      facts[value] = facts[first];
    if (!walkIn({outer & runs, scope->levels}, position + 1, op.target))
      return false;
    SmallVector<Fact> results;
    for (auto [first, value, next] : carried)
      results.push_back(chooseFact(runs, facts[next], facts[first]));
    for (auto [value, result] : llvm::zip(llvm::drop_begin(op.out), results))
      facts[value] = result;
    return true;
  }

  // A loop that strides over a grid repeats only if that has its largest size.
  int64_t stride = getLargestConstant(step).value_or(0);
  Aff by = makeConstant(outer, stride);
  if (stride <= 0 || !isEmpty((repeats | (outer & (lower + by < upper))) -
                              whereEqual(step, by)))
    return fail("the step of a loop is not constant");
  unsigned depth = countDims(outer);
  Set domain = extend(outer, depth + 1);
  // With a step of 1 the dimension is the counter itself, so that it relates to
  // the other function's by an equation, wherever the loop starts.
  Aff variable = makeVariable(domain, isl_dim_set, depth),
      zero = makeConstant(domain, 0);
  Aff start = extend(lower, depth + 1);
  Aff count = stride == 1 ? variable - start : variable;
  Aff counter =
      stride == 1 ? variable : start + count * makeConstant(domain, stride);
  domain =
      coalesce(domain & (zero <= count) & (counter < extend(upper, depth + 1)));
  FlowScope inner{domain, scope->levels};
  inner.levels.push_back({kind == LoopKind::Sequential
                              ? FlowScope::Level::Sequential
                              : FlowScope::Level::Parallel,
                          getPosition(op)});
  requireNoOverflow(inner, counter);
  facts[op.out[0]] = {{counter}};
  for (auto [first, value, next] : carried)
    facts[value] =
        value == next
            ? facts[first]
            : Fact{.node = &flow.nodes.emplace_back(FlowNode::Copy, domain)};
  if (!walkIn(inner, position + 1, op.target))
    return false;
  if (op.out.size() == 1)
    return true;

  Map toOuter = projectOnto(domain, depth);
  Map toLast = isl_map_lexmax(reverse(toOuter).copy());
  Map toPrevious = isl_map_flat_range_product(
      restrictTo(toOuter, zero < count).copy(),
      isl_map_from_pw_aff((variable - makeConstant(domain, 1)).copy()));
  SmallVector<Fact> results;
  for (auto [first, value, next] : carried) {
    results.push_back(facts[value]);
    if (value == next)
      continue;
    Origins inside, after;
    for (const auto &[node, instances] : use(facts[first])) {
      inside.push_back(
          {node,
           compose(restrictTo(toOuter, whereEqual(count, zero)), instances)});
      after.push_back({node, restrictTo(instances, !runs)});
    }
    llvm::SaveAndRestore inLoop(scope, &std::as_const(inner));
    for (const auto &[node, instances] : use(facts[next])) {
      inside.push_back({node, compose(toPrevious, instances)});
      after.push_back({node, compose(toLast, instances)});
    }
    facts[value].node->operands = {inside};
    results.back().node = &flow.nodes.emplace_back(
        FlowNode{.kind = FlowNode::Copy, .domain = outer, .operands = {after}});
  }
  for (auto [value, result] : llvm::zip(llvm::drop_begin(op.out), results))
    facts[value] = result;
  return true;
}

bool DataflowBuilder::walkThreads(size_t position) {
  const Instruction &op = program.instructions[position];
  FlowScope inner = *scope;
  for (size_t dim : {2, 1, 0}) {
    Aff size = getNumber(op.in[dim], "the size of a block");
    if (!size)
      return false;
    facts[op.out[dim]] = {{makeConstant(getDomain(), 0)}};
    if (getConstant(size) == 1)
      continue;
    unsigned depth = inner.levels.size();
    Set domain = extend(inner.domain, depth + 1);
    Aff id = makeVariable(domain, isl_dim_set, depth);
    inner.domain = domain & (makeConstant(domain, 0) <= id) &
                   (id < extend(size, depth + 1));
    inner.levels.push_back({FlowScope::Level::Thread, getPosition(op)});
    facts[op.out[dim]] = {{id}};
  }
  llvm::SaveAndRestore inside(block, &std::as_const(inner));
  return walkIn(inner, position + 1, op.target);
}

bool DataflowBuilder::addBarrier(const Instruction &op) {
  Set anyThread = getDomain();
  for (auto [dim, level] : llvm::enumerate(scope->levels)) {
    if (level.kind == FlowScope::Level::Thread)
      anyThread = isl_set_eliminate(anyThread.copy(), isl_dim_set, dim, 1);
    if (level.kind == FlowScope::Level::Parallel && dim >= block->levels.size())
      return fail("threads meet inside a parallel loop");
  }
  if (!path.empty() ||
      !isEmpty((anyThread & extend(block->domain, countDims(anyThread))) -
               getDomain()))
    return fail("not all threads may reach a barrier");
  flow.barriers.push_back(
      {&flow.scopes.emplace_back(coalesce(anyThread), scope->levels),
       getPosition(op), op.number != 0});
  return true;
}

bool DataflowBuilder::checkLaunch(const Instruction &op) {
  const Target &target = *options.target;
  Set legal = getDomain();
  int64_t threads = 1;
  for (auto [at, each] : llvm::enumerate(op.in)) {
    Aff size = getNumber(each, "the size of a launch");
    if (!size)
      return false;
    int64_t limit = (at < 3 ? target.maxGrid : target.maxBlock)[at % 3];
    legal = legal & (makeConstant(legal, 0) < size) &
            (size <= makeConstant(legal, limit));
    if (at < 3)
      continue;
    int64_t most =
        std::clamp<int64_t>(getLargestConstant(size).value_or(limit), 0, limit);
    threads *=
        isEmpty(legal & (makeConstant(legal, most) < size)) ? most : limit;
    flow.mayLaunchIllegally |= threads > target.maxThreads;
  }
  flow.mayLaunchIllegally |= !isEmpty(getDomain() - legal);
  return true;
}

bool DataflowBuilder::walk(size_t first, size_t end) {
  for (size_t position = first; position < end; ++position) {
    const Instruction &op = program.instructions[position];
    if (isl_ctx_last_error(isl_set_get_ctx(flow.scopes.front().domain.get())))
      return false;
    bool isDone = true;
    switch (op.code) {
    case Code::Compute:
      isDone = !isNeeded[op.out[0]] || compute(op);
      break;
    case Code::Load:
    case Code::Store:
    case Code::Update:
      isDone = access(op);
      break;
    case Code::Allocate:
    case Code::Global:
    case Code::Free:
      isDone = allocate(op);
      break;
    case Code::Slice:
    case Code::Reshape:
    case Code::ViewBytes:
      isDone = makeView(op);
      break;
    case Code::Assert:
      if (facts[op.in[0]].affine)
        require(facts[op.in[0]].affine.getTruth(getDomain()),
                "an assertion may fail");
      else
        isDone = isReference || fail("an assertion depends on data");
      break;
    case Code::If:
      isDone = walkIf(position);
      position = program.instructions[op.target].target;
      break;
    case Code::For:
      isDone = walkFor(position);
      position = op.target;
      break;
    case Code::Threads:
      isDone = walkThreads(position);
      position = op.target;
      break;
    case Code::Launch:
      isDone = checkLaunch(op);
      break;
    case Code::Barrier:
      isDone = addBarrier(op);
      break;
    case Code::Return:
      break;
    case Code::Stop:
      return fail(program.obstacles[op.number]);
    default:
      return fail((op.code == Code::Jump || op.code == Code::Move
                       ? "a loop or a branch with no bounds"
                       : "'" + op.op->getName().getStringRef().str() + "'") +
                  Twine(" is modelled only where all sizes are known"));
    }
    if (!isDone)
      return false;
  }
  return true;
}

void DataflowBuilder::run(const Set &sizes) {
  scope = &flow.scopes.emplace_back(sizes);
  flow.invalid = sizes - sizes; // NOLINT(misc-redundant-expression)
  undefined = addNode(FlowNode::Undefined);
  findNeededRegisters();
  for (auto [each, value] : program.constants)
    if (auto integer = dyn_cast_if_present<IntegerAttr>(value))
      facts[each] = {{makeConstant(sizes, integer.getValue().getSExtValue())}};
    else if (value)
      facts[each].node = getLeaf(value.getAsOpaquePointer());
  if (!bindArguments() || !walk(0, program.instructions.size()))
    return;
  func::FuncOp function = program.function;
  for (auto [argument, type, registers] : llvm::zip(
           options.arguments, function.getArgumentTypes(), program.arguments))
    if (argument.isOutput && !addOutput(argument.label, type, registers))
      return;
  size_t firstResult = flow.outputs.size();
  DenseSet<const FlowBuffer *> returned;
  for (auto [type, registers, isBuffer] :
       llvm::zip(function.getResultTypes(), program.results,
                 options.isBufferResult)) {
    if (!addOutput("a result", type, registers))
      return;
    if (!isBuffer)
      continue;
    const FlowAccess &last = flow.accesses.back();
    if (last.buffer->contents != undefined)
      flow.outputs.back().alias = &last;
    else if (!returned
                  .insert(last.buffer->whole ? last.buffer->whole : last.buffer)
                  .second)
      fail("two results are one buffer");
  }
  for (FlowOutput &output : llvm::drop_begin(flow.outputs, firstResult))
    output.mayHaveGaps = !output.sizes.empty();
}

std::unique_ptr<Dataflow>
equivalence::buildDataflow(const Program &program, OperatorTable &operators,
                           const ProofOptions &options, const Set &sizes,
                           bool isReference) {
  auto flow = std::make_unique<Dataflow>();
  DataflowBuilder(program, operators, options, *flow, isReference).run(sizes);
  return flow;
}
