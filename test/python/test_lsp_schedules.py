"""The policy `auto` in the editor: what it writes, what it leaves, and how it is shown."""

import json
import re
import subprocess
import unittest

from editor import CAPABILITIES, ROOT, ServerTest, kernel

KERNELS = {path.stem: path.read_text() for path in sorted((ROOT / "test/kernels").glob("*.mlir"))}

PLAIN = """func.func @plain(%a: memref<512x512xf32>, %v: f32) {
  affine.for %i = 0 to 512 {
    affine.for %j = 0 to 512 {
      affine.store %v, %a[%j, %i] : memref<512x512xf32>
    }
  }
  return
}
"""
MATVEC = """func.func @matvec(%a: memref<512x512xi32>, %x: memref<512xi32>, %y: memref<512xi32>) {
  linalg.matvec ins(%a, %x : memref<512x512xi32>, memref<512xi32>) outs(%y : memref<512xi32>)
  return
}
"""
PREFIX_SUM = """func.func @prefix(%a: memref<4096xf32>) {
  affine.for %i = 1 to 4096 {
    %x = affine.load %a[%i - 1] : memref<4096xf32>
    %y = affine.load %a[%i] : memref<4096xf32>
    %z = arith.addf %x, %y : f32
    affine.store %z, %a[%i] : memref<4096xf32>
  }
  return
}
"""
TIME_LOOP = """func.func @steps(%a: memref<65536xf32>, %b: memref<64x64xf32>) {
  affine.for %t = 0 to 10 {
    affine.for %i = 0 to 65536 {
      %x = affine.load %b[%i mod 64, 0] : memref<64x64xf32>
      affine.store %x, %a[%i] : memref<65536xf32>
    }
    affine.for %j = 0 to 64 {
      affine.for %k = 0 to 64 {
        %y = affine.load %a[%j + %k] : memref<65536xf32>
        affine.store %y, %b[%j, %k] : memref<64x64xf32>
      }
    }
  }
  return
}
"""
# Its body is written for threads, so a schedule keeps its loops.
STAGED = """func.func @staged(%a: memref<8x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %tile = memref.alloc() : memref<32xf32, #gpu.address_space<workgroup>>
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      %x = memref.load %a[%i, %j] : memref<8x32xf32>
      memref.store %x, %tile[%j] : memref<32xf32, #gpu.address_space<workgroup>>
    }
    scf.parallel (%j) = (%c0) to (%c32) step (%c1) {
      %x = memref.load %tile[%c0] : memref<32xf32, #gpu.address_space<workgroup>>
      memref.store %x, %a[%i, %j] : memref<8x32xf32>
    }
  }
  return
}
"""
HELPER = """func.func private @clear(%row: memref<4096xf32>, %v: f32) {
  affine.for %k = 0 to 4096 {
    affine.store %v, %row[%k] : memref<4096xf32>
  }
  return
}
func.func @rows(%v: f32) {
  scf.forall (%i) in (8) {
    %row = memref.alloca() : memref<4096xf32>
    func.call @clear(%row, %v) : (memref<4096xf32>, f32) -> ()
  } {mapping = [#gpu.block<x>]}
  return
}
"""
BROKEN = "func.func @broken(%a) {\n}\n"
ON_TENSORS = """\
!bytes = tensor<256x256xi8>
!sums = tensor<256x256xi32>
func.func @f(%a: !bytes, %b: !bytes, %c: !sums) -> !sums {
  %r = linalg.matmul ins(%a, %b : !bytes, !bytes) outs(%c : !sums) SCHEDULE -> !sums
  return %r : !sums
}
"""


def loopmap(*args, text):
    return subprocess.run(["loopmap", *args, "-"], input=text, text=True, capture_output=True)


def lenses(file):
    return [(lens["range"]["start"]["line"], lens["command"]["title"])
            for lens in file.request("codeLens")]


class Writing(ServerTest):
    def schedule(self, text):
        file = self.open(text)
        loop = re.search(r"scf\.parallel|affine\.for|linalg\.", text).start()
        [(title, action)] = [each for each in file.actions(loop).items() if "(auto" in each[0]]
        file.apply(action["edit"])
        return file, title

    def test_a_schedule_is_checked_against_the_lowering_that_takes_it(self):
        told = set()
        for name, text in {**KERNELS, "matvec": MATVEC, "staged": STAGED}.items():
            with self.subTest(name):
                file, title = self.schedule(text)
                found = file.diagnostics()
                self.assertEqual([each for each in found if each["severity"] <= 2], [])
                needs_ours = "needs-loopmap" in [each["code"] for each in found]
                told.add(needs_ours)
                self.assertEqual("needs Loopmap's lowering" in title, needs_ours)
                [(_, lens)] = lenses(file)
                self.assertRegex(lens, "proven · needs Loopmap's lowering$" if needs_ours
                                 else "proven$")
                path = self.folder / "tuned.mlir"
                path.write_text(file.text)
                subprocess.run(["loopmap", "check", "--fix", path], check=True, capture_output=True)
                self.assertEqual(path.read_text(), file.text)
        self.assertEqual(told, {True, False})

    def test_such_a_nest_keeps_its_own_faults_and_upstream_still_has_its_say(self):
        file, _ = self.schedule(KERNELS["sum"])
        lowered = loopmap("lower", "--with=upstream", text=file.text)
        self.assertIn("unsupported-reduction", lowered.stderr)
        unmarked = self.open(file.text.replace("loopmap.no_overlap, ", ""))
        self.assertIn("unsupported-reduction", dict(unmarked.problems()))
        shorter = self.open(file.text.replace("memref<16384xf32>", "memref<16000xf32>"))
        self.assertEqual([rule for rule, _ in shorter.problems()], ["out-of-bounds"])
        on_host = self.open(file.text.replace(
            "scf.reduce(%value", "%d = gpu.alloc() : memref<4xf32>\nscf.reduce(%value"))
        self.assertIn("cannot-lower", dict(on_host.problems()))

    def map(self, file, place=None):
        result = file.request("loopmap/map", place)
        file.apply({"changes": {file.uri: result["edits"]}})
        return result

    def test_the_commands_take_plain_loops_and_linalg_ops(self):
        for text in (PLAIN, MATVEC):
            for place in (0, None):
                with self.subTest(text=text, place=place):
                    file = self.open(text)
                    result = self.map(file, place)
                    self.assertEqual(file.text, loopmap("map", "--policy=auto", text=text).stdout)
                    self.assertEqual((result["left"], result["needLoopmap"]),
                                     ([], int(text == MATVEC)))

    def test_mapping_one_op_on_tensors_maps_its_function(self):
        file = self.open(ON_TENSORS.replace("SCHEDULE", ""))
        self.assertEqual(self.map(file, "linalg.mat|mul")["left"], [])
        self.assertIn("nvgpu.mma.sync", file.text)

    def test_the_placeholder_of_a_large_constant_is_never_written(self):
        weights = f'#w = dense<"0x{"01" * 140_000}"> : tensor<140000xi8>\n'
        result = self.map(self.open(weights + """func.func @f(%a: memref<64xi8>, %v: i8) {
          affine.for %i = 0 to 64 {
            affine.store %v, %a[%i] {user.table = #w} : memref<64xi8>
          }
          return
        }"""), "affine.f|or")
        self.assertEqual(result["edits"], [])
        self.assertIn("cannot print again", result["left"][0]["message"])

    def test_text_that_mlir_would_reject_is_not_written(self):
        # The results become `%0#0` and `%0#1`, which MLIR cannot read in one affine map.
        file = self.open("""func.func @f(%m: memref<4096xindex>, %z: index) -> index {
          %a, %b = affine.for %i = 0 to 4096 iter_args(%p = %z, %q = %z) -> (index, index) {
            %v = affine.load %m[%i] : memref<4096xindex>
            %sum = arith.addi %p, %v : index
            %most = arith.maxsi %q, %v : index
            affine.yield %sum, %most : index, index
          }
          %x = affine.load %m[%a + %b] : memref<4096xindex>
          return %x : index
        }""")
        self.assertEqual([title for title in file.actions("affine.f|or") if "auto" in title], [])
        for place in "affine.f|or", None:
            result = self.map(file, place)
            self.assertEqual(result["edits"], [])
            self.assertIn("MLIR would reject", result["left"][0]["message"])

    def test_a_greedy_nest_that_upstream_cannot_take_is_counted(self):
        between = kernel("", "").replace("    scf.parallel (%j)", """\
    %old = memref.load %a[%i, %c0] : memref<?x32xf32>
    memref.store %old, %a[%i, %c1] : memref<?x32xf32>
    scf.parallel (%j)""")
        for place in (0, None):
            self.assertEqual([self.map(self.open(text), place)["needLoopmap"]
                              for text in (kernel("", ""), between)], [0, 1])

    def test_a_new_schedule_replaces_the_old_and_keeps_its_comments(self):
        file = self.open(ON_TENSORS.replace(
            "SCHEDULE", "{loopmap.schedule = { // Measured.\n stages = 2}}"))
        [action] = [action for title, action in file.actions("linalg.mat|mul").items()
                    if title.startswith("Write the schedule")]
        file.apply(action["edit"])
        self.assertEqual(file.problems(), [])
        self.assertRegex(file.text, r"// Measured.\n.*schedule = {tile = .*stages = 2}}")

    def test_mapping_all_keeps_the_policy_and_tells_what_it_leaves(self):
        for broken in ("", BROKEN):
            with self.subTest(broken=broken):
                file = self.open(kernel("", "") + PREFIX_SUM + PLAIN + broken)
                result = self.map(file)
                self.assertEqual(file.text.split("func.func @prefix")[0].split(), kernel().split())
                self.assertIn("thread_x", file.text.split("@plain")[1])
                [left] = result["left"]
                self.assertEqual(left["range"]["start"]["line"], 14)
                self.assertRegex(left["message"], "stays on the CPU: .*%a")
                self.assertEqual(len(result["diagnostics"]), len(broken) > 0)
        result = self.map(self.open(PLAIN + PREFIX_SUM), "%z =")
        self.assertEqual((result["edits"], len(result["left"])), ([], 1))

    def test_a_function_that_a_kernel_calls_gets_no_launch(self):
        for text in (HELPER, HELPER + BROKEN):
            file = self.open(text)
            self.assertEqual(self.map(file)["edits"], [])
            result = self.map(file, "affine.store")
            self.assertEqual(result["edits"], [])
            self.assertIn("a kernel calls this function", result["left"][0]["message"])
            self.assertEqual(file.actions("affine.for"), {})
        (self.folder / ".loopmap.json").write_text('{"map": "auto"}')
        file = self.open(HELPER)
        self.assertEqual([line for line, _ in lenses(file)], [7])
        file.replace("func.call", "// func.call")
        self.assertEqual([line for line, _ in lenses(file)], [1, 7])

    def test_the_reasons_open_the_hover(self):
        hover = self.open(kernel("", "")).hover("scf.par|allel")
        self.assertRegex(hover, r"^\*\*The policy `auto`\*\* gives(?s:.*)Not mapped")

    def test_every_loop_in_the_reasons_has_a_name(self):
        explained = loopmap("explain", "--map=auto", text=MATVEC).stdout
        self.assertIn("The loop over %d1 is a reduction", explained)
        self.assertNotRegex(explained, r"over [ ,.]")


class Showing(ServerTest):
    def setUp(self):
        super().setUp()
        (self.folder / ".loopmap.json").write_text('{"map": "auto"}')

    def test_lens_view_preview_and_command_line_show_one_kernel(self):
        for name, text in {**KERNELS, "plain": PLAIN, "matvec": MATVEC}.items():
            with self.subTest(name):
                explained = loopmap("explain", "--map=auto", text=text).stdout
                summaries = re.findall(r"^  (grid .*)", explained, re.M)
                file = self.open(text)
                self.assertEqual([title for _, title in lenses(file)],
                                 [f"if mapped: {', then '.join(summaries)} · proven"])
                launch = file.request("loopmap/launch", 0)["launch"]
                grid, block = ("×".join(map(str, launch[key])) for key in ("grid", "block"))
                self.assertEqual(re.sub(r"(×1)+\b", "", f"grid {grid} · block {block}"),
                                 summaries[0].split(" = ")[0])
                self.assertEqual(launch["assumedPolicy"], "auto")
                self.assertIn(launch["remarks"][0], explained)
                nest = file.request("loopmap/context", 0)["nest"]
                preview = file.request("loopmap/preview", position=nest["start"])
                self.assertEqual(preview["text"], loopmap("lower", "--map=auto", text=text).stdout)
                self.assertEqual(file.request("inlayHint", range=file.whole_range()), [])

    def test_the_editors_own_policy_does_the_same_without_a_verdict(self):
        (self.folder / ".loopmap.json").unlink()
        self.client = self.start()
        self.client.initialize(CAPABILITIES, {"mapPolicy": "auto"})
        [summary] = re.findall(r"^  (grid .*)", loopmap("explain", "--map=auto", text=PLAIN).stdout,
                               re.M)
        self.assertEqual(lenses(self.open(PLAIN)), [(1, f"if mapped: {summary}")])

    def test_each_launch_of_a_time_loop_has_its_own_lens_and_figures(self):
        file = self.open(TIME_LOOP)
        self.assertEqual([line for line, _ in lenses(file)], [2, 6])
        figures = [each["text"] for each in file.request("loopmap/resources")["launches"]]
        for index, place in enumerate(["%x =", "%y ="]):
            launch = file.request("loopmap/launch", place)["launch"]
            self.assertEqual([each["chosen"] for each in launch["launches"]],
                             [index == 0, index == 1])
            self.assertEqual(launch["resources"], figures[index])
            self.assertTrue(lenses(file)[index][1].endswith(figures[index]))

    def test_each_copy_that_a_schedule_makes_of_an_access_can_be_chosen(self):
        file = self.open(KERNELS["transpose"])
        accesses = file.request("loopmap/launch", 0)["launch"]["accesses"]
        in_workgroup = set()
        for access in accesses:
            launch = file.request("loopmap/launch", position=access["range"]["start"],
                                  access=access["label"])["launch"]
            self.assertEqual([each["label"] for each in launch["accesses"] if each["chosen"]],
                             [access["label"]])
            memory = launch["memory"]
            self.assertEqual((memory["lanes"], memory["uncoalesced"], memory["bankWays"]),
                             (32, False, 1), json.dumps(access))
            in_workgroup.add(memory["workgroup"])
        self.assertEqual(in_workgroup, {True, False})

    def test_what_stays_on_the_cpu_has_a_reason_and_no_picture(self):
        file = self.open(PREFIX_SUM)
        result = file.request("loopmap/launch", 0)
        self.assertEqual((result["launch"], lenses(file)), (None, []))
        self.assertIn("%a", result["left"])

    def test_a_long_file_has_lenses_on_its_plain_loops(self):
        fill = """func.func @fill{}(%y: memref<512xi32>, %v: i32) {{
  linalg.fill ins(%v : i32) outs(%y : memref<512xi32>)
  return
}}
"""
        file = self.open(PLAIN + kernel() + "".join(map(fill.format, range(200))))
        found = file.request("codeLens")
        self.assertEqual([file.at(lens["range"]) for lens in found],
                         ["affine.for", "scf.parallel"] + ["linalg.fill"] * 200)
        for lens in (found[0], found[-1]):
            self.assertIn("if mapped: grid",
                          self.client.request("codeLens/resolve", lens)["command"]["title"])


if __name__ == "__main__":
    unittest.main()
