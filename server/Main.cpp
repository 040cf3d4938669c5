//===- Main.cpp - The loopmap executable ----------------------------------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

#include <loopmap/LoopmapMain.h>

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  return loopmap::loopmapMain(argc, argv, registry);
}
