import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { readText } from "../../lib/base/files.ts";
import { REFERENCE, referencePage } from "../../scripts/reference.ts";
import { ROOT } from "../../scripts/run.ts";

Deno.test("the reference has the commands, options and settings that the code has", () => {
  assert.equal(readText(REFERENCE), referencePage(), "It is stale. Run: deno task docs");
});

function anchorsOf(text) {
  return [...text.matchAll(/^#+ (.+)/gm)]
    .map(([, heading]) => heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));
}

Deno.test("every link within the manual leads to a page and a heading", () => {
  const links = globSync(["*.md", "docs/**/*.md"], { cwd: ROOT }).flatMap((page) =>
    [...readText(`${ROOT}/${page}`).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .map(([, file, anchor]) => ({ page, file, anchor }))
  );
  const broken = links.filter(({ page, file, anchor }) => {
    const text = readText(file ? resolve(ROOT, dirname(page), file) : `${ROOT}/${page}`);
    return text === undefined || (anchor && !anchorsOf(text).includes(anchor));
  });
  assert.deepEqual([links.length > 20, broken], [true, []]);
});
