- id: loopmap
  name: loopmap check
  description: Checks GPU-mapped loops in MLIR. Needs loopmap on PATH.
  entry: loopmap check --force-exclude
  language: system
  files: \.mlir$
  # loopmap uses all cores itself.
  require_serial: true
