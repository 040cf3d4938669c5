//===- KernelBuilder.h - Writes the loops and indices of a fused kernel ---===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_KERNELBUILDER_H
#define LOOPMAP_CORE_COMPILE_FUSION_KERNELBUILDER_H

#include "core/compile/fusion/Fusion.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace loopmap {

/// A value for each dimension of the iteration space. Those that are not known
/// yet are null.
using Point = SmallVector<Value, 8>;

/// The widest access of one thread, in bytes.
inline constexpr int64_t widestVector = 16;

/// Says how well the buffers of a kernel suit vector accesses.
struct Alignments {
  const FusedOps &fused;
  /// Whether the buffers of tensors start at a multiple of `widestVector`.
  bool areTensorsAligned;
  /// What the host has found some dynamic sizes to be multiples of.
  DenseMap<unsigned, int64_t> multiples{};

  bool isMultiple(unsigned dim, int64_t factor) const;
  /// How many neighbours along `dim` one access can take, if it starts at a
  /// multiple of that number.
  int64_t getWidth(const Element &element, unsigned dim) const;
};

/// What the host does goes before the root, and the kernel after it. A null
/// condition is true.
class KernelBuilder : public ImplicitLocOpBuilder {
public:
  using Values = SmallVector<Value>;

  KernelBuilder(const FusedOps &fused, const PlanOptions &options,
                bool areTensorsAligned);

  const FusedOps &fused;
  const PlanOptions &options;
  Alignments alignments;

  Value constant(TypedAttr value);
  Value index(int64_t value) { return constant(getIndexAttr(value)); }
  Value add(Value a, Value b);
  Value add(Value a, int64_t b) { return add(a, index(b)); }
  Value mul(Value a, int64_t b);
  Value div(Value a, int64_t b);
  Value rem(Value a, int64_t b);
  Value ceilDiv(Value a, int64_t b);
  Value min(Value a, Value b);
  Value isLess(Value a, Value b);
  Value isEqual(Value a, Value b);
  Value both(Value a, Value b);
  /// The nearest index at which `count` elements lie within `size`. `isInside`
  /// then also says whether `value` lies there itself.
  Value clamp(Value value, int64_t size, int64_t count, Value &isInside);
  /// Leaves a constant, an argument, or a value that has a name, as it is.
  Value name(Value value, const Twine &stem);

  /// The product of the sizes of `dims`, and how many tiles cover it. The host
  /// computes them.
  Value getSize(ArrayRef<unsigned> dims);
  Value countTiles(ArrayRef<unsigned> dims, int64_t tile);
  /// Whether a tile may reach past the end of `dims`.
  bool isRagged(ArrayRef<unsigned> dims, int64_t tile) const;
  /// Sets `dims` in `point` to their element number `position`.
  void locate(ArrayRef<unsigned> dims, Value position, Point &point);
  Value evaluate(AffineExpr subscript, const Point &point);

  /// Where an input is read from, or an output is written to.
  Value getBuffer(Value tensor);
  /// The same, with a promise that it is aligned for vectors. Its last
  /// `joinedDims` become one.
  Value getAlignedBuffer(Value tensor, unsigned joinedDims = 1);
  /// Has the host test that the dynamic sizes of the inputs agree.
  void assertSizes();
  /// Has the users of the outputs take the buffers.
  void replaceOutputs();

  /// Writes a loop over blocks, x first, around one over threads. Each block is
  /// at one point of `outer`, which makes further dimensions of the grid.
  Operation *
  writeLaunch(ArrayRef<Value> grid, ArrayRef<unsigned> outer, int64_t threads,
              function_ref<void(ValueRange blocks, Value thread, Point)> body);
  Value allocateInWorkgroup(ArrayRef<int64_t> shape, Type element,
                            const Twine &stem);

  void writeIf(Value condition, function_ref<void()> then);
  /// A loop of one turn is only its body.
  Values writeFor(Value lower, Value upper, int64_t step, const Twine &stem,
                  ValueRange inits,
                  function_ref<Values(Value, ValueRange)> body);

  /// A short loop that picks from registers by its counter, and so has the back
  /// end unroll it. Its one body is easier to read, and to prove, than copies.
  void writeUnrolled(int64_t count, const Twine &stem,
                     function_ref<void(Value)> body);

  /// Makes a vector of a scalar, and leaves a vector as it is.
  Value broadcast(Value value, int64_t length);
  Value concatenate(ArrayRef<Value> vectors);
  Value slice(Value vector, int64_t offset, int64_t length);
  Value slice(Value vector, Value offset, int64_t length);
  Value combine(CombinerKind kind, Value a, Value b);
  /// Over the elements of `vector`, and over `lanes` neighbouring threads.
  Value reduceAcross(CombinerKind kind, Value vector, int64_t lanes);

private:
  InsertionGuard enterHost();
  Value getExtent(unsigned dim);
  void assertWindowsFit(Value tensor, int64_t dim, AffineExpr subscript);

  DenseMap<Attribute, Value> constants;
  DenseMap<Value, Value> buffers;
  DenseMap<std::pair<Value, unsigned>, Value> alignedBuffers;
  DenseMap<unsigned, Value> extents;
  /// Of the launch that is being written.
  scf::ForallOp threadLoop;
};

int64_t getElementBytes(Type type);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_KERNELBUILDER_H
