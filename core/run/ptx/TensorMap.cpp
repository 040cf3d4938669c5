//===- TensorMap.cpp - What a bulk copy of a tensor's box moves -----------===//

#include "core/run/ptx/TensorMap.h"

#include "core/run/ptx/TensorCores.h"

#include <algorithm>

using namespace loopmap::ptx;

std::string TensorMap::findError() const {
  constexpr uint32_t longestSide = 256;
  if (rank < 1 || rank > maxRank)
    return "the tensor must have 1 to 5 dimensions";
  if (strides[0] != elementBytes)
    return "the elements of the tensor's rows must be neighbours";
  if (address % chunkBytes != 0)
    return "the tensor must start at a multiple of 16 bytes";
  for (size_t dim = 0; dim < rank; ++dim) {
    if (sizes[dim] == 0)
      return "the tensor is empty";
    if (dim > 0 && strides[dim] % chunkBytes != 0)
      return "a stride of " + std::to_string(strides[dim]) +
             " bytes is no multiple of 16";
    if (box[dim] < 1 || box[dim] > longestSide)
      return "each side of the box must have 1 to 256 elements";
  }
  size_t rowBytes = size_t(box[0]) * elementBytes;
  if (rowBytes % chunkBytes != 0)
    return "a row of the box has " + std::to_string(rowBytes) +
           " bytes, which is no multiple of 16";
  if (swizzleBytes > chunkBytes && rowBytes > swizzleBytes)
    return "a row of the box is longer than its swizzle";
  return "";
}

size_t TensorMap::getBoxBytes() const {
  size_t bytes = elementBytes;
  for (size_t dim = 0; dim < rank; ++dim)
    bytes *= box[dim];
  return bytes;
}

size_t TensorMap::getBoxAlignment() const {
  // A swizzle repeats after 8 rows. A box with fewer may be a piece of that.
  size_t alignment = size_t(8) * swizzleBytes;
  while (alignment > size_t(8) * chunkBytes && getBoxBytes() % alignment != 0)
    alignment /= 2;
  return alignment;
}

std::vector<TensorMap::Chunk>
TensorMap::getChunks(std::span<const int32_t> coordinates,
                     uint64_t shared) const {
  std::vector<Chunk> chunks;
  for (size_t offset = 0, end = getBoxBytes(); offset < end;
       offset += chunkBytes) {
    Chunk chunk{swizzle(shared + offset, swizzleBytes), address, chunkBytes};
    size_t rest = offset / elementBytes;
    for (size_t dim = 0; dim < rank; rest /= box[dim++]) {
      int64_t index = coordinates[dim] + int64_t(rest % box[dim]);
      chunk.global += index * strides[dim];
      if (index < 0 || index >= sizes[dim])
        chunk.bytesInTensor = 0;
      else if (dim == 0)
        chunk.bytesInTensor = std::min<size_t>(
            chunkBytes, (sizes[0] - index) * size_t(elementBytes));
    }
    chunks.push_back(chunk);
  }
  return chunks;
}
