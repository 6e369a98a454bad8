import assert from "node:assert/strict";
import { dirname, relative, resolve } from "node:path";
import { ROOT } from "../scripts/run.ts";

const LAYERS = (
  "cli tick report health install schedule job call run gate quota circuit alert db worktree " +
  "git claude config process base"
).split(" ");

function filesIn(folder) {
  return [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) =>
    isDirectory ? filesIn(`${folder}/${name}`) : `${folder}/${name}`
  );
}

const LIB = `${ROOT}/lib`;

/** What each file in a folder imports, by paths from `lib/`. */
function importsIn(folder) {
  return new Map(
    filesIn(folder).map((path) => [
      relative(LIB, path),
      [...Deno.readTextFileSync(path).matchAll(/(?:from |import\()"(\.[^"]+\.tsx?)"/g)]
        .map(([, target]) => relative(LIB, resolve(dirname(path), target))),
    ]),
  );
}

const IMPORTS = importsIn(LIB);

Deno.test("imports point down the layers", () => {
  const depthOf = (file) => LAYERS.indexOf(file.split("/")[0]);
  const upward = [...IMPORTS].flatMap(([file, targets]) =>
    targets.filter((target) => depthOf(file) < 0 || depthOf(target) < depthOf(file))
      .map((target) => `${file} > ${target}`)
  );
  assert.deepEqual([IMPORTS.size > 100, upward], [true, []]);
});

Deno.test("no imports go round in a cycle, in the program or its scripts", () => {
  const imports = new Map([...IMPORTS, ...importsIn(`${ROOT}/scripts`)]);
  const [cycles, seen] = [[], new Set()];
  function visit(file, way) {
    if (way.includes(file)) cycles.push([...way.slice(way.indexOf(file)), file].join(" > "));
    if (seen.has(file)) return;
    seen.add(file);
    for (const target of imports.get(file) ?? []) visit(target, [...way, file]);
  }
  for (const file of imports.keys()) visit(file, []);
  assert.deepEqual(cycles, []);
});

// An upgrade may remove the code that a running guard has yet to load.
Deno.test("whatever is imported on demand is loaded as its command starts", () => {
  const onDemand = (files) =>
    files.flatMap((file) =>
      [...Deno.readTextFileSync(`${LIB}/${file}`).matchAll(/import\("(\.[^"]+)"/g)]
        .map(([, target]) => resolve(LIB, dirname(file), target))
    );
  const atStart = onDemand(["cli/route.ts", "cli/commands/job.ts"]);
  assert.deepEqual(onDemand([...IMPORTS.keys()]).filter((path) => !atStart.includes(path)), []);
});

Deno.test("calls and jobs load nothing from behind the lazy boundary", () => {
  const eager = new Set(["cli/route.ts", "cli/backstop.ts"]);
  const lazy = ["cli/subcommands.ts", "job/tasks/task_list.ts"];
  for (const file of eager) {
    for (const target of IMPORTS.get(file)) if (!lazy.includes(target)) eager.add(target);
  }
  assert.ok(eager.has("job/firing.ts"));
  assert.deepEqual(
    [...eager].filter((file) => /^(tick|report|health|install|schedule)\//.test(file)),
    [],
  );
});

// Each costs every command milliseconds, and the bundle empties those that commander imports.
Deno.test("no node: module but sqlite is imported at start-up", () => {
  const importers = [...IMPORTS.keys()].filter((file) =>
    /from "node:(?!sqlite")/.test(Deno.readTextFileSync(`${LIB}/${file}`))
  );
  assert.deepEqual(importers, []);
});
