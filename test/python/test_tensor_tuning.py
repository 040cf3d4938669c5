"""The attribute that tunes a contraction, on the command line and in the editor."""

import re
import unittest

import tensor_models as models
from editor import ServerTest
from tensor_support import AUTO, MODELS, TensorTest


class Tuning(TensorTest):
    def test_a_schedule_is_followed(self):
        for element, schedule, grid, threads in [
                ("f16", "{tile = [32, 16, 16], warps = [2, 1], stages = 1}", [2, 4], 64),
                ("f16", "{tile = [16, 64, 32], warps = [1, 4], stages = 5}", [4, 1], 128),
                ("f32", "{tile = [32, 64, 16], warps = [2, 2]}", [2, 1], 128)]:
            with self.subTest(schedule):
                text = models.matmul(64, 64, 72, element, schedule=schedule)
                [launch] = self.launches(text, *AUTO)
                self.assertEqual(launch["grid"][:2], grid)
                self.assertEqual(launch["block"][0] * launch["block"][1], threads)
                self.assertEqual(self.rules(text, *AUTO), [])
                self.assert_right(text, *AUTO)

    def test_one_that_cannot_be_followed_says_why(self):
        for schedule, why in [("3", "must be a dictionary"), ("{tiles = 1}", "no field 'tiles'"),
                              ("{tile = [48, 64, 32]}", "powers of two"),
                              ("{tile = [128, 128, 64], stages = 4}", "131072 bytes"),
                              ("{tile = [16, 16, 16], warps = [2, 2]}", "each warp needs")]:
            with self.subTest(schedule):
                text = models.matmul(64, 64, 512, schedule=schedule)
                [finding] = self.findings("-", *AUTO, stdin=text)
                self.assertEqual(finding["rule"], "invalid-mapping")
                self.assertIn(why, finding["message"])
                self.loopmap("lower", *AUTO, "-", stdin=text, status=1)
        text = models.softmax(8, 8).replace("{index", "{loopmap.schedule = {stages = 2}, index", 1)
        self.assertEqual(self.rules(text, *AUTO), ["mapping-ignored"])


class Editor(ServerTest):
    def open_model(self, text):
        (self.folder / ".loopmap.json").write_text('{"map": "auto", "reassociate": true}')
        return self.open(text, (self.folder / "model.mlir").as_uri())

    def test_each_op_shows_its_kernel(self):
        file = self.open_model(MODELS["matmul-bias-relu"])
        for op in ("linalg.matmul", "linalg.generic"):
            self.assertIn("on tensor cores", file.hover(file.text.index(op) + 1))
        self.assertEqual(file.problems(), [])
        self.assertRegex(file.request("codeLens")[0]["command"]["title"], "128 threads · proven")

    def test_an_action_writes_the_choice(self):
        for text in (MODELS["matmul-f16"], models.matmul(64, 64, 128)):
            file = self.open_model(text)
            op = re.search(r"linalg\.(matmul|generic)", text)
            [(title, action)] = [each for each in file.actions(op.start()).items()
                                 if each[0].startswith("Write the schedule")]
            file.apply(action["edit"])
            self.assertIn("{loopmap.schedule = " + title.split(" ", 3)[3], file.text)
            self.assertIn("// A block takes 64×64 results", file.text)
            self.assertEqual(file.problems(), [])
            file.replace("{loopmap.schedule = {tile = [64,", "{loopmap.schedule = {tile = [32,")
            self.assertIn("32×64 results", file.hover(file.text.index(op[0]) + 1))
            file.close()

    def test_the_attribute_completes(self):
        def complete(typed):
            file = self.open_model(MODELS["matmul-f16"].replace("matmul ", f"matmul {typed}}} "))
            items = file.request("completion", file.text.index(typed) + len(typed))
            file.close()
            return [item["label"] for item in (items["items"] if "items" in items else items)]
        self.assertEqual(complete("{loopm"), ["loopmap.schedule"])
        self.assertEqual(complete("{loopmap.schedule = {tile = [64, 64, 32], "),
                         ["warps", "stages"])


if __name__ == "__main__":
    unittest.main()
