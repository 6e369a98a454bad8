import assert from "node:assert/strict";
import { editChecklist } from "../../../lib/job/tasks/checklist_file.ts";
import { e2e } from "../../support/sandbox.ts";

for (const replacement of ["[x]", "[x] and more", ""]) {
  e2e(`an edit to "${replacement}" keeps the file, and what is appended meanwhile`, (box) => {
    const path = box.write("list.md", "\ufeff二\n- [ ] a\n");
    const { ino } = Deno.statSync(path);
    editChecklist(path, (text) => {
      Deno.writeTextFileSync(path, "late\n", { append: true });
      return text.replace("[ ]", replacement);
    });
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(path));
    assert.deepEqual([text, Deno.statSync(path).ino], [
      `\ufeff二\n- ${replacement} a\nlate\n`,
      ino,
    ]);
  });
}

e2e("an edit is worked out again if the file is rewritten meanwhile", (box) => {
  const path = box.write("list.md", "- [ ] a\n");
  editChecklist(path, (text) => {
    if (!text.startsWith("#")) box.write("list.md", `# Title\n${text}`);
    return text.replace("[ ]", "[x]");
  });
  assert.equal(box.read(path), "# Title\n- [x] a\n");
});
